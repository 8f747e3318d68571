# Copy to .github/workflows/masc.yml, and set the repository variable MASC_SOURCE to what pip should install:
# your copy of MASC, as git+https://HOST/OWNER/REPOSITORY@COMMIT.
name: Gate skills
on: [push, pull_request]

permissions:
  actions: read # The upload needs this in a private repository.
  contents: read
  security-events: write

jobs:
  scan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install MASC
        run: pip install "$MASC_SOURCE"
        env:
          MASC_SOURCE: ${{ vars.MASC_SOURCE }}
      # Fails when a file is flagged (1) or could not be checked (3). Add --baseline FILE once you have one.
      - name: Scan
        id: scan
        run: masc scan . --format sarif > "$RUNNER_TEMP/masc.sarif"
      - name: Show the findings
        if: ${{ !cancelled() && steps.scan.outcome != 'skipped' }}
        uses: github/codeql-action/upload-sarif@v3
        with:
          sarif_file: ${{ runner.temp }}/masc.sarif
          category: masc
