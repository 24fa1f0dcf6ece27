"""MkDocs hooks, which let a page link to the rest of the repository as plain Markdown does."""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
BESIDE = (
    "CHANGELOG.md",
    "case_studies/*/*.*",
    "lessons/[!.]*.*",
    "dxecon/spec/model.schema.json",
)


def _in_site(path):
    return path.removeprefix("docs/").removeprefix("dxecon/spec/")


def on_files(files, config):
    for path in (path for pattern in BESIDE for path in sorted(ROOT.glob(pattern))):
        name = _in_site(path.relative_to(ROOT).as_posix())
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, page, config, files):
    here = Path(page.file.abs_src_path).parent

    def relink(match):
        text, target, anchor = match.groups()
        path = (here / target).resolve()
        path = path / "README.md" if path.is_dir() else path
        if not path.exists():
            return match[0]  # for MkDocs to report
        name = _in_site(path.relative_to(ROOT.resolve()).as_posix())
        if files.get_file_from_path(name) is None:
            return text
        start = posixpath.dirname(page.file.src_uri) or "."
        return f"[{text}]({posixpath.relpath(name, start)}{anchor})"

    return re.sub(r"\[([^][]+)\]\((\.\./[^)#]+)([^)]*)\)", relink, markdown)
