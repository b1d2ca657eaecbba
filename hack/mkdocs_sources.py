"""An MkDocs hook: the files outside `docs/` that pages link to become part of the site."""

import re
from pathlib import Path, PurePosixPath
from typing import Any

from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]


def on_files(files: Files, config: Any) -> Files:
    """One that does not exist is left out, so that the link to it fails the build."""
    linked = {
        link["path"]
        for page in files.documentation_pages()
        for link in _links_outside(page).finditer(page.content_string)
    }
    for path in sorted(path for path in linked if (ROOT / path).is_file()):
        files.append(File.generated(config, f"source/{path}.txt", abs_src_path=str(ROOT / path)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    # As text, a browser shows the file and does not download it.
    return _links_outside(page.file).sub(r"](\g<to_docs>source/\g<path>.txt", markdown)


def _links_outside(page: File) -> re.Pattern[str]:
    depth = len(PurePosixPath(page.src_uri).parent.parts)
    return re.compile(rf"\]\((?P<to_docs>(?:\.\./){{{depth}}})\.\./(?P<path>[^)#]+)")
