from types import SimpleNamespace

from matplotlib.patches import FancyArrowPatch

from masc.probes.audit.figures import radial_shifts


def test_the_radial_plot_draws_every_arrow_even_level_with_its_centre(monkeypatch):
    examples = [
        SimpleNamespace(
            set="metaphor", behaviour=name, task=str(task), cos_task=[0.8], cos_with_skill=[0.7 - task / 50]
        )
        for name in ("anti_reuse", "recomputation")
        for task in range(3)
    ]
    audit = SimpleNamespace(layers=[SimpleNamespace(layer=0)], shown_layer=0, examples=examples, sizes={"metaphor": 6})
    drawn = set()
    monkeypatch.setattr(FancyArrowPatch, "draw", lambda arrow, _: drawn.add(arrow))
    radial_shifts(audit).draw_without_rendering()
    assert len(drawn) == len(examples)
