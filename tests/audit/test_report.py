import html
import json
import re

import numpy as np
import pytest

from skmia import AuditReport
from skmia.risk import leakage_by_group, privacy_risk_scores
from tests.recipes import FIXTURES
from tests.simulate import gaussian_outputs


@pytest.fixture(scope="module")
def report():
    return AuditReport(gaussian_outputs(200, 12), fpr=0.05, groups=np.arange(200) < 50)


def test_tables_equal_the_public_functions(report):
    assert report.risk.equals(privacy_risk_scores(report.outputs, fpr=0.05))
    expected = leakage_by_group(
        report.results["stacked"], np.arange(200) < 50, fpr=0.05
    )
    assert report.by_group["group"].equals(expected)
    assert report.by_class["n_records"].tolist() == [100, 100]
    assert report.most_exposed["n_records"].tolist() == [2, 20]
    with pytest.raises(ValueError, match="3 rows for 200 records"):
        AuditReport(report.outputs, groups=[1, 2, 3])


def test_the_page_is_self_contained_and_opens_with_the_verdict(report, tmp_path):
    report.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    first_screen = page[: page.index("</header>")]
    assert f"finds {1000 * report.headline.tpr:.0f} in 1,000 members" in first_screen
    assert "Guessing would find 50" in first_screen
    assert "no proof of privacy" in first_screen
    assert [source[:10] for source in re.findall('(?:src|href)="(.*?)"', page)] == [
        "data:image"
    ] * 6
    assert html.escape(page) in report._repr_html_()


def paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in paths(item, prefix)}
    if not isinstance(value, dict):
        return {prefix}
    return {
        path for key, item in value.items() for path in paths(item, f"{prefix}/{key}")
    }


def test_json_keeps_every_key_of_format_version_1(report, tmp_path):
    report.to_json(tmp_path / "report.json")
    written = json.loads(
        (tmp_path / "report.json").read_text(), parse_constant=pytest.fail
    )
    stored = json.loads((FIXTURES / "report-v1.json").read_text())
    assert written["version"] == stored["version"] == 1
    assert paths(stored) <= paths(written)
