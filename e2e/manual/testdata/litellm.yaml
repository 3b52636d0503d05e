model_list:
  - model_name: fast
    litellm_params: {model: anthropic/claude-haiku-4-5, api_key: os.environ/ANTHROPIC_API_KEY}
  - model_name: smart
    litellm_params: {model: anthropic/claude-sonnet-4-6, api_key: os.environ/ANTHROPIC_API_KEY}
  - model_name: painter
    litellm_params: {model: replicate/painter}
litellm_settings:
  cache: true
