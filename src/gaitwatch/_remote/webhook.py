"""Posts a message in the form that Slack's incoming webhooks take."""

import json
import time
import urllib.request
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit

from gaitwatch._core.errors import InputError

PAUSES_S = (0.5, 2.0)
_TIMEOUT_S = 10
_MOST_CHARACTERS = 3500


class WebhookError(Exception):
    """Its text never holds the URL, which is a secret."""

    def __init__(self, cause: str, *, is_final: bool) -> None:
        super().__init__(f"the webhook {cause}")
        self.is_final = is_final


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirected POST becomes a GET, which would pass for a delivery."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Webhook:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InputError("the webhook must be an http:// or https:// URL.")
        self._url = url.strip()

    def send(self, text: str) -> None:
        """Tries three times, unless the receiver refuses the message for good."""
        # These three are all of Slack's markup that can mention or link.
        text = (
            text[:_MOST_CHARACTERS].replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        )
        body = json.dumps({"text": text, "mrkdwn": False}).encode()
        for pause in PAUSES_S:
            try:
                return self._post(body)
            except WebhookError as error:
                if error.is_final:
                    raise
            time.sleep(pause)
        return self._post(body)

    def _post(self, body: bytes) -> None:
        request = urllib.request.Request(self._url, body, {"Content-Type": "application/json"})
        try:
            urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_S).close()
        except HTTPError as error:
            error.close()
            is_final = error.code < 500 and error.code not in (408, 429)
            raise WebhookError(f"answered {error.code}", is_final=is_final) from None
        except (OSError, HTTPException, ValueError) as error:
            cause = type(getattr(error, "reason", error)).__name__
            raise WebhookError(f"could not be reached ({cause})", is_final=False) from None
