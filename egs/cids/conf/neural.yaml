# With --config, a pretrained network is compared with the paper's methods instead of `accurate`.
protocol:
  compare_with: neural
neural:
  extractor: campplus  # Downloaded once. For a local file, give its path.
