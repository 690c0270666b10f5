"""Where things are in a gitagent repository."""

LOG = ".gitagent/feedback.log"
KPIS = ".gitagent/kpi.json"
CACHE = ".gitagent/cache"
MANIFEST = "agent.yaml"
SUB_AGENTS = "agents"
