"""The HTML report of a transfer."""

from masc.report.page import TEMPLATES, render_page
from masc.report.transfer import TransferSummary


def transfer_page(summary: TransferSummary) -> str:
    skills = {skill.name: skill for skill in summary.skills}
    groups = [(name, results.arms) for name, results in summary.results]
    return render_page(TEMPLATES / "transfer.html", run=summary, skills=skills, groups=groups)
