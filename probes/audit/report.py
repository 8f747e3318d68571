"""An audit's files: the page, JSON, CSV tables, figures and vectors."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from masc.files import write_file
from masc.probes.activations import SteeringVector
from masc.probes.audit import figures
from masc.probes.audit.effects import CausalResult
from masc.probes.audit.results import SetsAudit
from masc.probes.audit.sets import Similarities
from masc.probes.audit.skill import SkillAudit
from masc.probes.audit.tables import causal_table, sets_tables, skill_tables
from masc.probes.reporting import Figures, Table, remove_figures, write_page
from masc.tables import write_csv

Row = dict[str, object]
_TABLES = ("layers", "examples", "sentences", "causal")
_FIGURES = ("layers", "radial", "rsa", "slowdown", "causal")


@dataclass(frozen=True)
class Report:
    audit: SetsAudit | SkillAudit
    similarities: Similarities | None = None
    causal: CausalResult | None = None
    vectors: Mapping[str, SteeringVector] = field(default_factory=dict)

    @property
    def document(self) -> dict[str, Any]:
        causal = self.causal.model_dump(mode="json") if self.causal else None
        return self.audit.model_dump(mode="json") | {"causal": causal}

    @property
    def tables(self) -> dict[str, Table]:
        tables = sets_tables(self.audit) if isinstance(self.audit, SetsAudit) else skill_tables(self.audit)
        return tables | ({"causal": causal_table(self.causal)} if self.causal and self.causal.tasks else {})

    def write(self, folder: Path) -> None:
        # What an earlier audit in this folder wrote, and this one does not, would pass for part of it.
        if (folder / "audit.json").exists():
            remove_figures(folder, _FIGURES)
            for name in _TABLES:
                (folder / f"{name}.csv").unlink(missing_ok=True)
        write_file(folder / "audit.json", json.dumps(self.document, indent=2, allow_nan=False) + "\n")
        for name, rows in self._rows():
            write_csv(folder / f"{name}.csv", rows)
        for name, vector in self.vectors.items():
            vector.save(folder / f"{name}.safetensors")
        template = Path(__file__).with_name("audit.html")
        write_page(folder, template, self._figures, audit=self.audit, causal=self.causal, tables=self.tables)

    def _figures(self) -> Figures:
        audit = self.audit
        if isinstance(audit, SkillAudit):
            yield "layers", figures.skill_curves(audit)
        else:
            yield "layers", figures.layer_curves(audit)
            yield "radial", figures.radial_shifts(audit)
            if self.similarities and len(self.similarities.examples) > 1:
                yield "rsa", figures.rsa_matrices(self.similarities, audit.shown_layer)
            if audit.layers[0].slowdown:
                yield "slowdown", figures.slowdown_scatter(audit)
        if self.causal and self.causal.tasks:
            yield "causal", figures.causal_bars(self.causal)

    def _rows(self) -> Iterator[tuple[str, list[Row]]]:
        audit = self.audit
        layers = list(enumerate(layer.layer for layer in audit.layers))
        yield "layers", [layer.model_dump() for layer in audit.layers]
        rows: list[Row] = []
        if isinstance(audit, SetsAudit):
            measures = {"cos_task", "cos_with_skill", "delta_align"}
            for example in audit.examples:
                for index, layer in layers:
                    values = {name: getattr(example, name)[index] for name in sorted(measures)}
                    rows.append({"layer": layer, **values, **example.model_dump(exclude=measures)})
            yield "examples", rows
        else:
            for part in audit.sentences:
                for index, layer in layers:
                    effects = {f"effect.{name}": by_layer[index] for name, by_layer in part.effect.items()}
                    rows.append({"layer": layer, "line": part.line, "text": part.text, **effects})
            yield "sentences", rows
        if self.causal:
            yield "causal", [condition.model_dump() for condition in self.causal.conditions]
