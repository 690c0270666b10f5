from agent import RefundAgent

import gaitwatch


def test_refund(trajectory):
    answer = RefundAgent(gaitwatch.Monitor()).answer("Please refund order 18.")
    assert answer == "I have refunded $38."
