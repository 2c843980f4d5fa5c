"""Messages to webhooks and chat. Each function returns an action, for a step or for flow(on_failure = ...).

Unless its step sets retries, a message is retried 6 times over about a minute.
"""

_DEFAULT_RETRIES = 6

_ZERO_WIDTH_SPACE = "\u200b"

# Slack reads only entities as text. Mattermost and Discord also act on @name and on
# Markdown links, for which no escape works on all three, so those are split invisibly.
_ESCAPES = [
    ("&", "&amp;"),
    ("<", "&lt;"),
    (">", "&gt;"),
    ("@", "@" + _ZERO_WIDTH_SPACE),
    ("](", "]" + _ZERO_WIDTH_SPACE + "("),
    ("]:", "]" + _ZERO_WIDTH_SPACE + ":"),
]

def webhook(url, text, headers = None, **fields):
    """Posts {"run": the run's id, "text": text} as JSON, with any further fields.

    Example:
        step("notify", webhook(secret("HOOK"), "imported", rows = loaded.count))
    """

    def build_body(_url, fields):
        return {key: _to_valid_utf8(value) for key, value in fields.items()}

    return _post_json(url, headers, build_body, dict(run = run.id, text = text, **fields))

def slack(url, text, mention = []):
    """Posts text to a Slack-compatible incoming webhook, such as Slack's, Mattermost's or Discord's.

    The text cannot mention anyone or disguise a link. It is truncated to the service's limit:
    40,000 characters for Slack, 2,000 for Discord, and otherwise Mattermost's 16,383.

    Args:
        mention: the users or groups to notify, such as ["!here", "@U012AB3CD"].

    Example:
        flow(on_failure = slack(secret("SLACK_HOOK"), "The import failed: " + run.error))
    """
    if type(mention) == "string":
        mention = [mention]

    def build_body(url, content):
        mentions = "".join(["<%s> " % name for name in content["mention"]])
        return {"text": _truncate_text(mentions + _escape_text(str(content["text"])), _get_length_limit(url))}

    return _post_json(url, None, build_body, {"mention": mention, "text": text})

def _post_json(url, headers, build_body, content):
    # http() would report these only when the step runs.
    if type(url) not in ["string", "reference"] or type(headers) not in ["NoneType", "dict", "reference"]:
        fail("url must be text, and headers a dict")

    def send(resolved_url, content):
        return http(url, headers = headers, json = build_body(resolved_url, content), default_retries = _DEFAULT_RETRIES)

    return call(send, url, content)

def _get_length_limit(url):
    if "://hooks.slack.com/" in url:
        return 40000
    return 2000 if "/api/" in url and "/webhooks/" in url else 16383

def _escape_text(text):
    for old, new in _ESCAPES:
        text = text.replace(old, new)
    return text

def _truncate_text(text, limit):
    """Returns valid UTF-8 of at most limit UTF-16 code units, which ends in an ellipsis if text was longer."""
    characters, length = [], 0
    for character in text.codepoints():
        characters.append(character)
        length += 2 if len(character) == 4 else 1
        if length > limit:
            kept = "".join(characters[:-2])
            is_inside_entity = kept.rfind("&") > kept.rfind(";")
            return (kept.rpartition("&")[0] if is_inside_entity else kept) + "…"
    return "".join(characters)

def _to_valid_utf8(value):
    # A slice such as run.error[:60] can split a character, which JSON cannot represent.
    return "".join(value.codepoints()) if type(value) == "string" else value
