"""Prints docs/settings.md."""

import orjson

from palate_service.settings.flat import SETTINGS, Setting
from palate_service.settings.schema import Settings

_INTRODUCTION = """\
# Settings

A flag beats a variable, which beats `palate.toml` in the current folder (or the file that
`PALATE_CONFIG` names). `palate settings` shows the values in force, and
[Operations](operations.md#changing-settings) says what a change does to a live deployment.

| Flag | Variable | `palate.toml` |
|---|---|---|
| `--top-k 20` | `PALATE_TOP_K=20` | `top_k = 20` |
| `--review` | `PALATE_REVIEW=true` | `review = true` |
| `--exclude-tags a,b` | `PALATE_EXCLUDE_TAGS=a,b` | `exclude_tags = ["a", "b"]` |
| `--event-types buy=2` | `PALATE_EVENT_TYPES=buy=2` | `event_types = { buy = 2 }` |

`redis_url` takes these forms. Write `rediss` in place of `redis` for TLS, and add
`?ssl_ca_certs=FILE` to trust your own certificates. Percent-encode a password's punctuation.

| For | URL |
|---|---|
| One server | `redis://user:password@host:6379/0` |
| A cluster | `redis://:password@a:6379,b:6379`. One of them must be up at the start |
| Sentinel | `redis+sentinel://:password@s1:26379,s2:26379/mymaster/0` |
| Sentinels with a login of their own | The same, with `?sentinel_password=P&sentinel_username=U` |
"""
_HEADINGS = {
    None: "General",
    "servers": "Servers",
    "http": "HTTP",
    "betas": "Events",
    "content": "Item text",
    "blend": "The blend",
    "filters": "Filters on every list",
    "tagging": "Tagging",
    "limits": "Limits",
}


def reference() -> str:
    lines = [_INTRODUCTION]
    for group, heading in _HEADINGS.items():
        lines += [f"## {heading}\n", "| Setting | Default | Meaning |", "|---|---|---|"]
        lines += [_row(setting) for setting in SETTINGS.values() if setting.group == group]
        lines.append("")
    return "\n".join(lines)


def _row(setting: Setting) -> str:
    default = setting.shown_in(Settings())
    spelling = default if isinstance(default, str) else orjson.dumps(default).decode()
    shown = "" if default in (None, {}, ()) else f"`{spelling}`"
    return f"| `{setting.name}` | {shown} | {setting.description} |"


if __name__ == "__main__":
    print(reference(), end="")
