"""The `cross_cot` section."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from hlv_assets.choices import Method, ProbabilityMode
from hlv_assets.config.section import Section, distinct
from hlv_assets.engine.spec import ProtocolName

Control = Literal["mismatched", "redacted"]
Names = Annotated[list[str], AfterValidator(distinct)]


class CrossCotConfig(Section):
    """The Cross-CoT study."""

    sources: Names | None = Field(None, description="Whose traces are read. By default every model's and import's.")
    readers: Names | None = Field(None, description="The models that read prefixes. By default all that can.")
    controls: Annotated[list[Control], AfterValidator(distinct)] = Field(
        [], description="Each adds a source named `<source>:<control>` for every source."
    )
    max_new_tokens: int = Field(32768, ge=1, description="The cap on a trace and its answer.")
    replicates: int = Field(1, ge=1, description="Traces that each source samples per item.")
    seed: int = Field(0, ge=0, description="Together with the item and the replicate, it seeds a trace.")
    reason_first: str = Field(
        "Explain your reasoning step by step first, and only then name the option that you choose.",
        description="Added to the prompt of a source that has no thinking markers. Readers never see it.",
    )
    num_chunks: int = Field(10, ge=1, le=1000, description="A trace is cut into this many steps, after step 0.")
    method: Method = Field("token", description="What steps count: words (`token`), sentences or characters.")
    protocol: ProtocolName = Field("standard", description="`cot-hlv` gives the released code's numbers.")
    cue: str = Field("My answer is option", min_length=1, description="Asks a reader for its answer.")
    probability_mode: ProbabilityMode = Field(
        "linear", description="The mode that summaries and the report show. The tables hold all three."
    )
    ece_bins: int = Field(10, ge=1, le=100, description="Equal-width confidence bins of `step_calibration`.")
