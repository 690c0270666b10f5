"""Forty customers ask the front desk for a refund, and it delegates to the refund agent."""

from agent import RefundAgent, due

import gaitwatch
from gaitwatch.peers import Peers

with gaitwatch.Monitor(store=".gaitwatch", listeners=[Peers(".").listener()]) as monitor:
    agent = RefundAgent(monitor)
    for order in range(40):
        request = f"Please refund order {order}."
        with monitor.session("front-desk") as session:
            session.human(request)
            with (
                monitor.run("front-desk", task="refund", request=request),
                monitor.run("refunds") as run,
            ):
                answer = agent.answer(request)
                right = f"${due(order)}." in answer
                run.score("accuracy_score", float(right))
            session.reply(answer)
            session.human(
                "Great, thanks!" if right else "That's wrong. This is useless, I give up."
            )
print("Served 40 customers.")
