"""index.html: one file that needs no server and no network."""

from base64 import b64encode
from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader, StrictUndefined

from leaderboard.tables import Table


@dataclass
class Section:
    title: str
    tables: list[Table]
    figures: list[tuple[str, bytes]] = field(default_factory=list)
    """File stem and PNG."""


def render_site(sections: list[Section]) -> str:
    environment = Environment(loader=PackageLoader("leaderboard"), autoescape=True, undefined=StrictUndefined)
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    return environment.get_template("index.html").render(sections=sections)
