# Add to .pre-commit-config.yaml. `repo` is the address or path of your copy of MASC, and `rev` a commit in it.
repos:
  - repo: ../masc
    rev: COMMIT
    hooks:
      - id: masc-scan
        # args: [--baseline, .masc-baseline.json]
