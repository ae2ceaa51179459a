description: >-
  A forward pass through one layer of GPT-2 small, in fp32, as linear() goes from a scalar loop to
  vectors, and then to register tiles, batches of tokens and threads.
kernel: gpt2
sweep:
  - precision: fp32
    tokens: [5, 16, 64, 400]
  - precision: fp32
    tokens: [5, 16, 64, 400]
    variant: blocked
    threads: cores
where: variant != "naive" or tokens <= 64
baseline: {variant: naive, threads: 1}
count: {where: tokens <= 16 and threads == 1}
profile: {where: tokens <= 16 and threads == 1}
measure: {budget: 0.5 s}
