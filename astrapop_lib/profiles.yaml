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
  onehop: {rows: 8, exemplars: 2, per_target: 4, valid_rows: 2, batch: 4, checks: 1}
  online: {prompts: 6, per_target: 2, samples: 3, rounds: 2, warmup: 0}
  ablation: {prompts: 2, per_target: 1, samples: 3, rounds: 2, batch: 1}
  adaptation: {rows: 8, prompts: 2, jobs: 2}
  metrics: {bootstrap: 200, entailment_model: cross-encoder/nli-MiniLM2-L6-H768, entailment_sample: 2}

# The adapters in data/adapters, which `make adapters` trains.
shipped:
  policy: {max_prompt_tokens: 832}
  encoder: {rank: 16, twins: true, steps: 90, rate: 1.0e-3}
  onehop: {
    rows: 18000, exemplars: 16, per_target: 16, wordings: 0.5, twins: 0.44, corpus: 0.06,
    batch: 24, rate: 1.0e-3, valid_rows: 96, checks: 6,
  }
  online: {prompts: 900, per_target: 12, samples: 5, rounds: 3, rate: 4.0e-4}
  inference: {segment_tokens: 56}

# One 24 GB card: a larger model, all the data, and the whole encoder.
gpu:
  corpus: {passages: 100000}
  policy: {model: HuggingFaceTB/SmolLM2-1.7B}
  sampling: {rows: 128}
  lora: {skip: 0, checkpointing: true}
  paraphraser: {rows: 100000, rate: 4.0e-4, epochs: 2, valid_rows: 200}
  sft: {rows: 100000, rate: 4.0e-4, epochs: 2, valid_rows: 200}
  encoder: {layers: 12, steps: 400, rate: 1.0e-4}
  ppo: {prompts: 4000, rate: 5.0e-5}
  pairs: {prompts: 4000, per_target: 4}
  dpo: {rate: 3.0e-5}
  cpo: {rate: 1.0e-4}
  jobs: {valid: 20, test: 110}

# The published settings of the individual task, on the course's corpus. Batches of 32 are accumulated.
paper:
  corpus: {passages: 1000000}
  policy: {model: meta-llama/Llama-2-7b-hf}
  sampling: {max_new_tokens: 128, rows: 16}
  lora: {dropout: 0.05, modules: [q_proj, v_proj], skip: 0, checkpointing: true}
  # `warmup` is a share of all updates here: one epoch in six.
  paraphraser: {rows: 20000, valid_rows: 1000, rate: 5.0e-5, batch: 4, accumulate: 8, epochs: 6, warmup: 0.1667}
  sft: {rows: 20000, valid_rows: 1000, rate: 5.0e-5, batch: 1, accumulate: 32, epochs: 6, warmup: 0.1667, per_target: 1}
  encoder: {published: rrivera1849/LUAR-MUD, max_tokens: 512}
  ppo: {
    prompts: 20000, per_target: 1, samples: 1, temperature: 1.0, rate: 1.41e-5, decay: false, epochs: 6,
    batch: 32, minibatch: 1, passes: 4, score_clip: 0.5, kl_weight: 0.2, kl_target: 6, kl_horizon: 10000,
  }
  pairs: {prompts: 20000, valid_prompts: 1000, per_target: 1, samples: 3, temperature: 1.0}
  dpo: {
    rate: 2.0e-6, beta: 0.5, batch: 1, accumulate: 32, epochs: 6, optimizer: rmsprop, warmup: 150, checks: 3, keep: best,
  }
  cpo: {
    rate: 2.0e-6, beta: 0.1, batch: 1, accumulate: 32, epochs: 6, optimizer: rmsprop, warmup: 150, checks: 3, keep: best,
  }
  inference: {temperature: 0.7, paraphrase_temperature: 0.7, segment_tokens: 128}
  jobs: {valid: 20, test: 100}
