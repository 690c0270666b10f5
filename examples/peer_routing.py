"""A planner delegates to two reviewers, and one of them gets worse. It needs no model.

Run `python examples/peer_routing.py`. It works in a temporary folder, which it removes.
"""

import random
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import gaitwatch
from gaitwatch.peers import Alert, Peers

AGENT_YAML = """\
name: planner
kpi_policy:
  metrics:
    - name: violation_rate
      min_samples: 20
      alert_above: 0.01
  actions:
    on_alert:
      - type: require_human_review
"""
ROUNDS, TASKS_A_ROUND, BREAKS_IN_ROUND = 5, 40, 3


class Planner:
    def __init__(self, peers: Peers, monitor: gaitwatch.Monitor, seed: int) -> None:
        self.peers, self.monitor, self.chance = peers, monitor, random.Random(seed)
        # What each reviewer is really like. Routing sees only the feedback.
        self.accuracy = {"fast-reviewer": 0.95, "steady-reviewer": 0.8}
        self.skips_tests = {"fast-reviewer": 0.0, "steady-reviewer": 0.0}
        self.reviews = 0

    def plan(self) -> str:
        """Have one change reviewed. Returns the agent that routing chose."""
        with self.monitor.run("planner", task="plan"):
            seed = self.chance.getrandbits(32)
            route = self.peers.route("code_review", self.accuracy, explore=True, seed=seed)
            for candidate in route.candidates:
                if self.peers.gate(candidate.agent, self.ask_on_call, reviewer="on-call"):
                    self.delegate(candidate.agent)
                    break
        return route.agent

    def delegate(self, reviewer: str) -> None:
        # A run inside a run is a delegation, which the listener turns into feedback.
        with self.monitor.run(reviewer, task="code_review") as run:
            run.guardrail("ran_tests", passed=self.chance.random() >= self.skips_tests[reviewer])
            run.score("accuracy_score", self.accuracy[reviewer] + self.chance.uniform(-0.05, 0.05))

    def ask_on_call(self, alerts: list[Alert]) -> bool:
        """Stands in for a person, who keeps every other change away from an agent in doubt."""
        self.reviews += 1
        approved = self.reviews % 2 == 0
        if self.reviews == 1:
            print(f"  The policy alerts. {alerts[0].message}.")
        if self.reviews <= 2:
            outcome = "approves" if approved else "rejects, so the next candidate gets it"
            print(f"  The gate holds a task for {alerts[0].agent}. On-call {outcome}.")
        return approved


def main(seed: int = 1) -> None:
    with TemporaryDirectory() as repo:
        Path(repo, "agent.yaml").write_text(AGENT_YAML)
        peers = Peers(repo)
        with gaitwatch.Monitor(listeners=[peers.listener()]) as monitor:
            planner = Planner(peers, monitor, seed)
            print(f"The planner routes {TASKS_A_ROUND} code reviews a round.\n")
            for number in range(1, ROUNDS + 1):
                if number == BREAKS_IN_ROUND:
                    print(
                        "\nA bad release: fast-reviewer now skips the tests in four tasks of five."
                    )
                    planner.skips_tests["fast-reviewer"] = 0.8
                chosen = Counter(planner.plan() for _ in range(TASKS_A_ROUND))
                shares = ", ".join(f"{chosen[name]:2} to {name}" for name in planner.accuracy)
                print(f"Round {number}: {shares}")
        print(f"\nOn-call was asked {planner.reviews} times. The KPIs, from the feedback log:")
        for own in peers.kpis():
            calls, rate = own["metrics"]["total_calls"], own["metrics"]["violation_rate"]
            print(f"  {own['agent']}: {rate:.0%} of {calls} tasks broke a rule")


if __name__ == "__main__":
    main()
