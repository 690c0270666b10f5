from pydantic_ai import Agent, ModelRetry
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.support import scenario


async def play_traced_scenario(model, provider):
    """The scenario in Pydantic AI, with its own instrumentation sending spans to `provider`."""
    settings = InstrumentationSettings(tracer_provider=provider)
    llm = OpenAIChatModel("m", provider=OpenAIProvider(base_url=model.url, api_key="none"))
    writer, researcher = (
        Agent(llm, name=name, capabilities=[Instrumentation(settings=settings)])
        for name in ("writer", "researcher")
    )

    @researcher.tool_plain
    def search(q: str) -> str:
        return f"found {q}"

    @researcher.tool_plain
    def fetch(url: str) -> str:
        raise ModelRetry("no")

    @researcher.tool_plain
    async def ask_writer(input: str) -> str:
        return (await writer.run(input)).output

    model.script = list(scenario.SCRIPT)
    await researcher.run(scenario.REQUEST, conversation_id=scenario.SESSION)
