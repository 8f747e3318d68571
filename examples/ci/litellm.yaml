# Add to the LiteLLM proxy's configuration, with `masc serve` running beside it.
guardrails:
  - guardrail_name: masc
    litellm_params:
      guardrail: generic_guardrail_api
      mode: pre_call
      api_base: http://127.0.0.1:8000
      api_key: os.environ/MASC_TOKEN
      default_on: true # Otherwise only the requests that ask for the guardrail meet it.
