# Each profile lists its departures from the defaults in config.py.

laptop: {}

# The same code and the real models on a few rows. Its results mean nothing.
smoke:
  corpus: {authors: 3, texts: 8}
  teacher: {local_model: HuggingFaceTB/SmolLM2-135M-Instruct, max_tokens: 24}
  policy: {exemplars: 2}
  sampling: {max_new_tokens: 16}
  paraphraser: {rows: 16, valid_rows: 2, batch: 4, checks: 1}
  sft: {rows: 16, valid_rows: 2, batch: 4, checks: 1}
  encoder: {layers: 1, steps: 4, min_lift: 0}
  monitor: {prompts: 4}
  ppo: {prompts: 4, per_target: 2, samples: 2, batch: 2, minibatch: 2, checks: 1}
  pairs: {prompts: 6, valid_prompts: 2, per_target: 2, samples: 3}
  dpo: {batch: 3, checks: 1}
  cpo: {batch: 3, checks: 1}
  jobs: {texts: 2, valid: 2, test: 3}
  metrics: {bootstrap: 200}
