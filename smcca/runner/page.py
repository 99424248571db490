"""An executed notebook as one HTML file that needs no network and runs no script."""

import base64
import re
from collections import Counter
from collections.abc import Iterable
from html import escape, unescape
from pathlib import Path
from typing import Any

import jinja2
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

import smcca
from smcca.runner.execution import has_tag, marks

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(version=smcca.__version__, **values)


def report_page(notebook: NotebookNode, title: str, notices: Iterable[str] = ()) -> str:
    """The opening cell comes first, then the answers and notices from wherever they were computed."""
    hoisted: dict[str, list[Markup]] = {"synthetic": [], "answer": [], "notice": []}
    parts = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            parts.append(_MARKDOWN.render(cell.source))
        elif not has_tag(cell, "parameters") and not has_tag(cell, "injected-parameters"):
            parts.append(_code_html(cell.source))
            for output in cell.outputs:
                if (role := marks(output).get("role")) in hoisted:
                    hoisted[role].append(Markup(_output_html(output)))
                else:
                    parts.append(_output_html(output))
    hoisted["notice"] += [Markup("<p>{}</p>").format(text) for text in notices]
    opening = re.match(r"<h1>(.*?)</h1>(.*?)(?=<h2>|\Z)", parts[0], flags=re.DOTALL) if parts else None
    if opening:
        parts[0] = parts[0][opening.end() :]
    body, contents = _anchor_headings(_number_captions("\n".join(parts)))
    return render(
        "report.html",
        title=title or (_plain(opening[1]) if opening else "Report"),
        opening=Markup(opening[2] if opening else ""),
        body=Markup(body),
        contents=contents,
        **{role: list(dict.fromkeys(outputs)) for role, outputs in hoisted.items()},
    )


def _mathml(latex: str, options: dict[str, Any] | None = None) -> str:
    # latex2mathml knows align* but not aligned, which is what JupyterLab needs between dollar signs.
    latex = re.sub(r"\\(begin|end)\{aligned\}", r"\\\1{align*}", latex)
    mathml = convert(latex, display="block" if options is None or options["display_mode"] else "inline")
    return mathml.replace(' xmlns="http://www.w3.org/1998/Math/MathML"', "")


_MARKDOWN = (
    MarkdownIt("commonmark")
    .enable("table")
    .use(dollarmath_plugin, allow_digits=False, double_inline=True, renderer=_mathml)
    .use(amsmath_plugin, renderer=_mathml)
)


def _output_html(output: NotebookNode) -> str:
    data = output.get("data", {})
    if "text/html" in data:
        return data["text/html"].replace("<span>$</span>", "$")  # only JupyterLab needs them set apart
    if "image/svg+xml" in data:
        return _image("image/svg+xml", base64.b64encode(data["image/svg+xml"].encode()).decode(), data)
    for kind in ("image/png", "image/jpeg"):
        if kind in data:
            return _image(kind, data[kind], data)
    for kind in ("text/markdown", "text/latex"):
        if kind in data:
            return _MARKDOWN.render(data[kind])
    text = data.get("text/plain", output.get("text", ""))
    return f"<pre>{escape(text)}</pre>" if text else ""


def _image(kind: str, encoded: str, data: dict[str, Any]) -> str:
    alt = escape(data.get("text/plain", "Figure"))
    return f'<figure><img alt="{alt}" src="data:{kind};base64,{encoded.strip()}"></figure>'


def _code_html(source: str) -> str:
    code = highlight(source, PythonLexer(), HtmlFormatter(nowrap=True))
    return f'<pre class="code">{code}</pre>' if source.strip() else ""


def _plain(html: str) -> str:
    return unescape(re.sub(r"<[^>]*>", "", html))


def _number_captions(body: str) -> str:
    seen: Counter[str] = Counter()

    def number(label: re.Match[str]) -> str:
        seen[label[1]] += 1
        return f"<b>{label[1]} {seen[label[1]]}.</b>"

    return re.sub(r'<b class="numbered">(\w+)\.</b>', number, body)


def _anchor_headings(body: str) -> tuple[str, list[tuple[str, str, str]]]:
    """Give each heading an id, and list the level, id and text of each."""
    contents = []
    seen: Counter[str] = Counter()

    def anchor(heading: re.Match[str]) -> str:
        level, inner = heading.groups()
        slug = re.sub(r"\W+", "-", _plain(inner).lower()).strip("-")
        seen[slug] += 1
        slug += f"--{seen[slug]}" if seen[slug] > 1 else ""
        contents.append((level, slug, _plain(inner)))
        return f'<h{level} id="{slug}">{inner}</h{level}>'

    return re.sub(r"<h([23])>(.*?)</h\1>", anchor, body, flags=re.DOTALL), contents
