- id: masc-scan
  name: masc scan
  description: Stop skills and rules that steer a coding assistant toward slower code.
  entry: masc scan
  language: python
  require_serial: true
  types: [text]
  files: |
    (?xi)(^|/)(
      skill\.md | (agents?|claude|gemini)(\.local|\.override)?\.md | copilot-instructions\.md
      | \.(cursor|windsurf|cline)rules | [^/]*\.mdc | [^/]*\.(instructions|prompt|agent|chatmode)\.md
      | (\.(cursor|claude|windsurf|github)/(rules|commands|agents|instructions|prompts)|\.clinerules|skills)/.*\.(md|txt)
      | references/.*
    )$
