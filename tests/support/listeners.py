from gaitwatch import Listener


class Collector(Listener):
    """Keeps finished runs, executed calls and gate events."""

    def __init__(self, *, content=False):
        self.wants_content = content
        self.runs, self.executed, self.gates = [], [], []

    def on_run_end(self, run):
        self.runs.append(run)

    def on_call(self, run, call):
        self.executed.append((call.tool, call.outcome))

    def on_guardrail(self, event):
        self.gates.append(event)

    on_output_repair = on_review = on_guardrail
