"""Writing names as YAML. It is apart from `spelling`, which training imports on machines without PyYAML."""

import yaml


def as_yaml(name: str) -> str:
    """A name as it must be written in a campaign file, for a message whose advice the user may paste."""
    # PyYAML would leave 1e3 and tRue bare, but a campaign file reads them as a number and a truth value.
    bare = name[:1].isalpha() and name.isprintable() and name.lower() not in ("true", "false", "null")
    style = None if bare else '"'
    return yaml.safe_dump([name], default_style=style, default_flow_style=True, allow_unicode=True, width=1 << 30)[1:-2]
