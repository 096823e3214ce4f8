"""Every setting, typed and validated. Defaults are the `laptop` profile; profiles.yaml holds the others."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from astrapop_lib.errors import UserError


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class PolicySettings(Section):
    model: str = Field("HuggingFaceTB/SmolLM2-135M", description="Causal language model: a hub name or a folder")
    exemplars: int = Field(5, ge=1, description="Texts of the target author in each prompt")
    max_prompt_tokens: int = Field(512, ge=16, description="Exemplars shrink to fit; a longer source is refused")
    four_bit: bool = Field(False, description="Hold the frozen weights in 4 bits (NF4); needs bitsandbytes")


class SamplingSettings(Section):
    max_new_tokens: int = Field(96, ge=1, description="Longest sampled output")
    rows: int = Field(384, ge=1, description="Outputs sampled at once, per process")


class LoraSettings(Section):
    rank: int = Field(16, ge=1, description="Rank of each adapter")
    alpha: float = Field(32, gt=0, description="An adapter's output is scaled by alpha / rank")
    dropout: float = Field(0, ge=0, lt=1, description="Dropout on an adapter's input, in supervised training")
    modules: Literal["all-linear"] | list[str] = Field("all-linear", description="Layers that get an adapter")
    skip: float = Field(0.5, ge=0, lt=1, description="Share of the lower blocks that PPO, DPO and CPO leave alone")
    checkpointing: bool = Field(False, description="Recompute activations in the backward pass, to save memory")


class TeacherSettings(Section):
    kind: Literal["shipped", "local", "api"] = Field("shipped", description="Who writes the neutral paraphrases")
    local_model: str = Field("HuggingFaceTB/SmolLM2-360M-Instruct", description="Instruct model of `local`")
    api_model: str = Field("gpt-3.5-turbo", description="Model name sent to the endpoint")
    base_url: str = Field("https://api.openai.com/v1", description="Any OpenAI-compatible endpoint")
    temperature: float = Field(0.7, ge=0, description="Sampling temperature")
    max_tokens: int = Field(128, ge=1, description="Longest reply")
    concurrency: int = Field(8, ge=1, description="Requests in flight")
    retries: int = Field(5, ge=0, description="Further tries after a 429, a server error or a time-out")
    timeout: float = Field(60, gt=0, description="Seconds to wait for a reply")
    input_price: float = Field(0.5, ge=0, description="Dollars per million prompt tokens")
    output_price: float = Field(1.2, ge=0, description="Dollars per million reply tokens")
    max_dollars: float = Field(5, ge=0, description="Most that one run folder may spend, at those prices")


class FilterSettings(Section):
    max_length_ratio: float = Field(3, ge=1, description="Most that a paraphrase may grow or shrink, in words")
    min_meaning: float = Field(0.3, ge=-1, le=1, description="Lowest cosine between a text and its paraphrase")
    meaning_model: str = Field("sentence-transformers/all-MiniLM-L6-v2", description="Model behind that cosine")


class CorpusSettings(Section):
    path: str = Field("", description="Your own corpus, a file or a folder; empty for the course's")
    passages: int = Field(8000, ge=200, description="Most passages used of your own corpus")
    authors: int = Field(0, ge=0, description="Most authors per collection and split; 0 for all")
    texts: int = Field(0, ge=0, description="Most texts per author; 0 for all")


class TrainSettings(Section):
    rate: float = Field(1.5e-3, gt=0, description="Peak learning rate")
    batch: int = Field(16, ge=1, description="Rows per forward pass, over all processes")
    accumulate: int = Field(1, ge=1, description="Forward passes per update")
    epochs: int = Field(1, ge=1, description="Passes over the rows")
    warmup: float = Field(0.05, ge=0, description="Warm-up updates, or their share of all updates if below 1")
    optimizer: Literal["adamw_torch_fused", "rmsprop"] = Field("adamw_torch_fused", description="Optimiser")
    checks: int = Field(3, ge=1, description="Validations per epoch")
    keep: Literal["last", "best"] = Field("last", description="Final weights, or those of lowest validation loss")


class SftSettings(TrainSettings):
    rows: int = Field(4000, ge=1, description="Most training rows")
    valid_rows: int = Field(45, ge=1, description="Most validation rows")


class TransferSettings(SftSettings):
    per_target: int = Field(5, ge=1, description="Rows that share one set of exemplars")


class OneHopSettings(TransferSettings):
    exemplars: int = Field(5, ge=1, description="Most texts of the target author in a one-hop prompt")
    wordings: float = Field(0.15, gt=0, description="Weight in the mixture of invented writers' wordings")
    twins: float = Field(0.2, ge=0, description="Weight of the twin messages")
    corpus: float = Field(0.65, ge=0, description="Weight of the corpus's paraphrases and originals")


class EncoderSettings(Section):
    published: str = Field("", description="A published LUAR to use in place of training one")
    trust_remote_code: bool = Field(False, description="Let the published LUAR run the code in its repository")
    backbone: str = Field("FacebookAI/roberta-base", description="Pretrained text encoder")
    layers: int = Field(3, ge=1, description="Backbone layers kept")
    rank: int = Field(0, ge=0, description="Train a LoRA adapter of this rank; 0 trains the layers themselves")
    twins: bool = Field(False, description="Train on the twin messages' authors too")
    size: int = Field(128, ge=2, description="Length of an author embedding")
    max_tokens: int = Field(64, ge=4, description="Tokens read from each text")
    steps: int = Field(56, ge=1, description="Updates")
    authors: int = Field(16, ge=2, description="Authors per collection in an update")
    episode: int = Field(4, ge=1, description="Texts in an author's large episode, and number of single ones")
    rate: float = Field(4e-4, gt=0, description="Peak learning rate")
    temperature: float = Field(0.1, gt=0, description="Temperature of the contrastive loss")
    min_lift: float = Field(
        1.2, ge=0, description="Held-out accuracy needed, as a multiple of chance; 0 skips the check"
    )


class RewardSettings(Section):
    toward: float = Field(1, ge=0, description="Weight of Toward")
    away: float = Field(1, ge=0, description="Weight of Away")
    length_alpha: float = Field(0.5, ge=0, description="Exponent of the length penalty; 0 turns it off")


class RolloutSettings(Section):
    prompts: int = Field(800, ge=1, description="Training prompts")
    per_target: int = Field(4, ge=1, description="Prompts that share one target's exemplars")
    samples: int = Field(6, ge=1, description="Outputs sampled per prompt")
    temperature: float = Field(0.8, gt=0, description="Sampling temperature")


class PairSettings(RolloutSettings):
    samples: int = Field(6, ge=2, description="Outputs sampled per prompt")
    valid_prompts: int = Field(32, ge=1, description="Prompts for validation pairs")


class PreferenceSettings(TrainSettings):
    beta: float = Field(0.1, gt=0, description="Scale of the margin inside the sigmoid")


class OnlineSettings(PreferenceSettings, RolloutSettings):
    samples: int = Field(4, ge=2, description="Outputs sampled per prompt")
    rounds: int = Field(3, ge=1, description="Times that pairs are sampled; the prompts are shared out among them")
    loss: Literal["cpo", "dpo", "best"] = Field("cpo", description="`best` only imitates the chosen output")
    meaning: float = Field(1, ge=0, description="Weight in the reward of the cosine with the source")
    faults: float = Field(0.1, ge=0, description="Fine for each rule of faithfulness that an output breaks")
    strength: float = Field(0.7, ge=0, le=1, description="How much a one-hop policy is asked to change")


class ComparisonSettings(Section):
    guidance: float = Field(1.5, ge=0, description="Weight of contrastive guidance in the one-hop recipe's samples")
    best_of: int = Field(2, ge=2, description="Samples among which lesson 10 lets every system choose")


class AdaptationSettings(TrainSettings):
    rate: float = Field(6e-4, gt=0, description="Peak learning rate of the supervised part")
    rows: int = Field(384, ge=8, description="Most supervised rows; half of them are the corpus's")
    prompts: int = Field(72, ge=2, description="Prompts of online CPO")
    jobs: int = Field(4, ge=2, description="Source authors rewritten for validation, and again for the test")


class PpoSettings(RolloutSettings):
    rate: float = Field(1.4e-3, gt=0, description="Learning rate")
    decay: bool = Field(True, description="Let the rate fall linearly to zero")
    epochs: int = Field(1, ge=1, description="Passes over the prompts")
    batch: int = Field(16, ge=1, description="Prompts per rollout")
    minibatch: int = Field(32, ge=1, description="Outputs per update")
    passes: int = Field(1, ge=1, description="Passes over each rollout")
    clip: float = Field(0.2, gt=0, description="Clip range of the probability ratio")
    value_clip: float = Field(0.2, gt=0, description="Clip range of the value")
    value_weight: float = Field(0.1, ge=0, description="Weight of the value loss")
    score_clip: float = Field(3, gt=0, description="Clip range of the standardised reward")
    gamma: float = Field(1, ge=0, le=1, description="Discount")
    lam: float = Field(0.95, ge=0, le=1, description="GAE's lambda")
    kl_weight: float = Field(0.05, ge=0, description="Starting weight of the KL penalty")
    kl_target: float = Field(6, gt=0, description="KL per output that the weight steers to")
    kl_horizon: int = Field(1000, ge=1, description="Outputs over which the weight adapts")
    checks: int = Field(3, ge=1, description="Validations per epoch")


class MonitorSettings(Section):
    prompts: int = Field(64, ge=1, description="Validation prompts sampled at each check of PPO, DPO and CPO")
    temperature: float = Field(0.7, gt=0, description="Their sampling temperature")


class InferenceSettings(Section):
    temperature: float = Field(0.7, ge=0, description="Temperature of the transfer step; 0 is greedy")
    paraphrase_temperature: float = Field(0, ge=0, description="Temperature of the paraphrase step")
    segment_tokens: int = Field(48, ge=4, description="Longest segment of a document")


class RewritingSettings(Section):
    strength: float = Field(0.9, ge=0, le=1, description="How much a rewrite changes the words")
    guidance: float = Field(4, ge=0, description="Weight of an edit's being likelier for the target than for others")
    entailment_model: str = Field("cross-encoder/nli-MiniLM2-L6-H768", description="Checks each rewrite, both ways")
    min_entailment: float = Field(0.8, ge=0, le=1, description="Share of the source's own score that passes that check")


class JobSettings(Section):
    texts: int = Field(16, ge=1, description="Source texts, and target texts, per pair of authors")
    valid: int = Field(10, ge=2, description="Most pairs of validation authors per collection")
    test: int = Field(55, ge=2, description="Most pairs of test authors per collection")


class MetricSettings(Section):
    sbert: str = Field("sentence-transformers/all-mpnet-base-v2", description="Model that scores meaning")
    entailment_model: str = Field("facebook/bart-large-mnli", description="Judge of two-way entailment")
    entailment_sample: int = Field(50, ge=0, description="Changed texts per system that it reads; 0 for none")
    bootstrap: int = Field(5000, ge=1, description="Resamples of the paired bootstrap")
    max_sbert_drop: float = Field(0.02, ge=0, description="Most SBERT that the picked system may lose against SFT")


class Settings(Section):
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of every random choice")
    precision: Literal["auto", "bf16", "fp32"] = Field("auto", description="`auto` is bf16 where it is fast")
    processes: int = Field(1, ge=1, description="Processes that train and sample together, one per GPU")
    machines: int = Field(1, ge=1, description="Machines of a Slurm allocation that share those processes")
    corpus: CorpusSettings = CorpusSettings()
    teacher: TeacherSettings = TeacherSettings()
    filters: FilterSettings = FilterSettings()
    policy: PolicySettings = PolicySettings()
    sampling: SamplingSettings = SamplingSettings()
    lora: LoraSettings = LoraSettings()
    paraphraser: SftSettings = SftSettings(rows=1120)
    sft: TransferSettings = TransferSettings(rows=1440, batch=15)
    encoder: EncoderSettings = EncoderSettings()
    reward: RewardSettings = RewardSettings()
    monitor: MonitorSettings = MonitorSettings()
    ppo: PpoSettings = PpoSettings(prompts=192, samples=4)
    pairs: PairSettings = PairSettings(prompts=640, per_target=8)
    dpo: PreferenceSettings = PreferenceSettings(rate=3.5e-4)
    cpo: PreferenceSettings = PreferenceSettings(rate=9e-4, beta=0.15)
    inference: InferenceSettings = InferenceSettings()
    onehop: OneHopSettings = OneHopSettings(rows=1040, per_target=8, valid_rows=32, checks=1)
    online: OnlineSettings = OnlineSettings(prompts=240, per_target=8, rate=6e-4, beta=0.15)
    ablation: OnlineSettings = OnlineSettings(prompts=96, per_target=4, rate=9e-4, beta=0.15, batch=8, warmup=0)
    comparison: ComparisonSettings = ComparisonSettings()
    adaptation: AdaptationSettings = AdaptationSettings()
    rewriting: RewritingSettings = RewritingSettings()
    jobs: JobSettings = JobSettings()
    metrics: MetricSettings = MetricSettings()


def profiles() -> dict[str, dict[str, Any]]:
    """Each profile's departures from the defaults."""
    found: dict[str, dict[str, Any]] = yaml.safe_load(Path(__file__).with_name("profiles.yaml").read_bytes())
    return found


def flatten(nested: Mapping[str, Any]) -> dict[str, Any]:
    """`{"dpo": {"beta": 1}}` becomes `{"dpo.beta": 1}`."""
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        flat |= {f"{name}.{k}": v for k, v in flatten(value).items()} if isinstance(value, Mapping) else {name: value}
    return flat


def _unknown(kind: str, name: str, known: list[str]) -> UserError:
    nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
    return UserError(f"There is no {kind} called {name!r}. The nearest is {nearest!r}.")


def load_settings(profile: str = "laptop", overrides: Mapping[str, Any] | None = None) -> Settings:
    """A profile with overrides such as `{"dpo.beta": 0.2}` on top."""
    known = profiles()
    if profile not in known:
        raise _unknown("profile", profile, list(known))
    values = Settings().model_dump()
    names = list(flatten(values))
    for name, value in (flatten(known[profile]) | flatten(overrides or {})).items():
        if name not in names:
            raise _unknown("setting", name, names)
        section, _, field = name.rpartition(".")
        (values[section] if section else values)[field] = value
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"][:2]))
        raise UserError(f"The setting {name} cannot be {first['input']!r}. {first['msg']}.") from None
