"""The list price of model calls, where genai-prices is installed and knows the model."""

from datetime import datetime
from functools import cache, lru_cache
from types import ModuleType

from gaitwatch.vitals._exchange import Usage


def price(usage: Usage, when: datetime | None) -> float | None:
    prices = _library()
    if prices is None or usage.input_tokens is None or usage.output_tokens is None:
        return None
    if not usage.model or (known := _lookup(usage.model, usage.provider)) is None:
        return None
    # Priced as so many average calls, since some rates depend on the size of a request.
    each = prices.Usage(
        input_tokens=usage.input_tokens // usage.calls,
        cache_read_tokens=min(usage.cached_tokens, usage.input_tokens) // usage.calls,
        output_tokens=usage.output_tokens // usage.calls,
    )
    found = prices.calc_price(each, known[0], provider_id=known[1], genai_request_timestamp=when)
    return float(found.total_price) * usage.calls


@cache
def _library() -> ModuleType | None:
    try:
        import genai_prices
    except ImportError:
        return None
    return genai_prices


@lru_cache(maxsize=1024)
def _lookup(model: str, provider: str | None) -> tuple[str, str] | None:
    """The names under which it is priced. A gateway's `openai/gpt-4o` is `gpt-4o`."""
    import genai_prices

    prefix, _, bare = model.rpartition("/")
    for name, seller in ((model, provider), (bare, prefix or None), (bare, None)):
        try:
            found = genai_prices.calc_price(
                genai_prices.Usage(input_tokens=1), name, provider_id=seller
            )
        except LookupError:
            continue
        return name, found.provider.id
    return None
