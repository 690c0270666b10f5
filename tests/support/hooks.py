import json

from tests.support.loopback import Loopback


class Hook(Loopback):
    """A webhook on loopback. It answers with each of `statuses` in turn, and then with 200."""

    def __init__(self, *statuses):
        super().__init__(self._take)
        self.statuses, self.texts = list(statuses), []
        self.url = f"{self.origin}/secret-path"

    def _take(self, path, headers, body):
        status = self.statuses.pop(0) if self.statuses else 200
        self.texts += [json.loads(body)["text"]] * (status == 200)
        return status, {"Location": "/elsewhere"}, b""
