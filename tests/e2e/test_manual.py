"""The manual's links lead somewhere, and the settings and files that it names exist."""

import re
import subprocess

import pytest

from servers import ROOT, SERVER

PAGES = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")])
# Words in code font that look like settings: programs, packages, values and fields.
NOT_SETTINGS = re.compile(r"""
    (shrike|redis|valkey|prometheus)-.* | (allkeys|volatile)-.* | (add|del)-node | radix-tree-.*
    | (expire|eviction)-cycle | fast-command | master-link-status | repl-rdb-channel | set-and-wait
    | config-epoch | dpdk-kmods-dkms | firmware-misc-nonfree | update-grub | vfio-pci
    | build-(address|thread)""", re.X)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def named_settings(page):
    """Hyphenated words that begin a code span or an example's line, and the server's flags."""
    text = page.read_text().replace("\\\n", "")
    for code in re.findall(r"`([^`]+)`", prose(page)) + examples(text):
        if match := re.match(r"(?:CONFIG [GS]ET )?([a-z]+(?:-[a-z]+)+)(?:\s|$)", code):
            yield match[1]
    for arguments in re.findall(r"shrike-server ([^`\n]*)", text):
        yield from set(re.findall(r"--([\w-]+)", arguments)) - {"check", "name", "sentinel"}


def examples(text):
    return "".join(re.findall(r"^```\w*\n(.*?)^```", text, re.M | re.S)).splitlines()


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """Each link within the project, as its file and anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`]+`", "", prose(page))):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.fixture(scope="module")
def settings():
    """The names of the node's settings and of the agent's directives."""
    text = subprocess.check_output([SERVER, "--help-settings"], text=True)
    rows = re.findall(r"^(?:\| |- )(`[^|\n]*)", text, re.M)
    directives = prose(ROOT / "docs/sentinel.md").split("## Directives")[1].split("\n## ")[0]
    rows += re.findall(r"^\| (`.*?) \|", directives, re.M)
    return set(re.findall(r"`([\w-]+)", " ".join(rows)))


def test_links_lead_somewhere():
    assert [f"{page.name}: {target}#{anchor}" for page in PAGES for target, anchor in links(page)
            if not target.exists() or anchor and anchor not in anchors(target)] == []


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {target for target, _ in links(ROOT / "README.md")} == {ROOT / "README.md"}


def test_named_files_exist():
    folders = "|".join(["app", "configs", "docs", "drivers", "lib", "scripts", "tests", r"\.ci"])
    named = {(page.name, path) for page in PAGES
             for path in re.findall(rf"(?<![\w/.-])(?:{folders})/[\w/.*-]*\w", page.read_text())}
    assert ("README.md", "scripts/run") in named
    assert [(page, path) for page, path in named if not any(ROOT.glob(path))] == []


def test_named_settings_exist(settings):
    named = {(page.name, name) for page in PAGES if page.name != "settings.md"
             for name in named_settings(page)}
    assert {("networking.md", "dpdk-device"), ("tls.md", "tls-key-file")} <= named
    assert [(page, name) for page, name in named
            if name not in settings and not NOT_SETTINGS.fullmatch(name)] == []
