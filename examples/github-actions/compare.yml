# Copy this to .github/workflows/. It comments on a pull request how the agent's behaviour changed.
name: Agent behaviour

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: gaitwatch-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      # Yours to change: install gaitwatch and your agent, and record its runs on your cases.
      - name: Record
        run: |
          pip install -r requirements.txt
          python run_cases.py --output runs.jsonl

      - name: Compare
        id: compare
        run: |
          status=0
          gaitwatch compare baseline.jsonl runs.jsonl --format markdown \
            > "$RUNNER_TEMP/comparison.md" || status=$?
          case $status in
            0 | 1 | 3) cat "$RUNNER_TEMP/comparison.md" >> "$GITHUB_STEP_SUMMARY" ;;
            *) exit "$status" ;;
          esac
          echo "status=$status" >> "$GITHUB_OUTPUT"

      # A fork's token cannot write. Its comparison is in the job's summary.
      - name: Comment
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          MARK: <!-- gaitwatch compare -->
        run: |
          body="$RUNNER_TEMP/comment.md"
          # A comment holds 65,536 characters. Only whole lines are kept.
          echo "$MARK" > "$body"
          awk '(size += length + 1) < 60000' "$RUNNER_TEMP/comparison.md" >> "$body"
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))'
          ids=$(gh api --paginate "$issues/$NUMBER/comments" --jq ".[] | select($ours) | .id")
          if [ -n "$ids" ]; then
            gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field "body=@$body"
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field "body=@$body"
          fi

      - name: Verdict
        env:
          STATUS: ${{ steps.compare.outputs.status }}
        run: |
          case $STATUS in
            1) echo "::error::The agent's behaviour changed. See the job's summary."; exit 1 ;;
            3) echo "::warning::There are too few runs to compare. See the job's summary." ;;
          esac
