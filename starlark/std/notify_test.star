load("notify.star", "slack", "webhook")

def test_webhook_sends_results_with_their_types():
    def notify():
        step("notify", webhook("https://example.com/hook", "imported", rows = step("count", shell("wc")).json))

    sent = simulate(notify, mocks = {"count": {"output": "3"}}).steps["notify"].args["json"]
    assert.eq((sent["text"], sent["rows"]), ("imported", 3))
    assert.true(sent["run"])

def test_slack_escapes_mentions_in_errors():
    def failing():
        flow(name = "import", on_failure = slack(secret("HOOK"), "Failed: " + run.error, mention = "@U1"))
        step("work", shell("work"))

    text = simulate(failing, mocks = {"work": {"error": "<!channel> & co"}}).steps["on_failure"].args["json"]["text"]
    assert.true(text.startswith("<@U1> Failed: "))
    assert.contains(text, "&lt;!channel&gt; &amp; co")

def test_truncated_utf8_is_still_sent():
    def notify():
        cut = step("say", shell("say")).output[:3]
        step("slack", slack("https://example.com/hook", cut))
        step("webhook", webhook("https://example.com/hook", cut))

    steps = simulate(notify, mocks = {"say": {"output": "üü"}}).steps
    assert.eq([steps[name].args["json"]["text"] for name in ["slack", "webhook"]], ["ü\ufffd", "ü\ufffd"])

def test_invalid_url_is_rejected_at_evaluation():
    assert.fails(lambda: webhook(None, "text"), "url")
    assert.fails(lambda: slack(None, "text"), "url")

def format_message(text, url = "https://example.com/hooks/key"):
    return simulate(lambda: step("notify", slack(secret("HOOK"), text)), env = {"HOOK": url}).steps["notify"].args["json"]["text"]

def test_markdown_mentions_and_links_are_inert():
    text = "@channel @everyone @jo [x](https://example.org) ![y][1]\n[1]: https://example.org"
    sent = format_message(text)
    for syntax in ["@c", "@e", "@j", "](", "]:"]:
        assert.true(syntax not in sent)
    assert.eq(sent.replace("\u200b", ""), text)

def test_text_is_truncated_to_the_limit_of_the_service():
    discord = "https://discord.com/api/webhooks/1/key/slack"
    for url, limit in {discord: 2000, "https://example.com/hooks/key": 16383, "https://hooks.slack.com/services/key": 40000}.items():
        assert.eq(format_message("ü" * limit, url), "ü" * limit)
        assert.eq(format_message("ü" * (limit + 1), url), "ü" * (limit - 1) + "…")
    assert.eq(format_message("<" * 3000, discord), "&lt;" * 499 + "…")
    assert.eq(format_message("🎉" * 1001, discord), "🎉" * 999 + "…")

HOOK = "https://example.com/hook"

def test_hooks_retry_by_default():
    def failing():
        flow(on_failure = slack(HOOK, run.error))
        step("work", shell("work"), undo = lambda: webhook(HOOK, "undone"))

    throttled = [{"status_code": 429, "headers": {"retry-after": "30"}}, {"error": "connection refused"}, {"timed_out": True}, {}]
    steps = simulate(failing, mocks = {"work": {"error": "boom"}, "on_failure": throttled, "work/undo": throttled}).steps
    for name in ["on_failure", "work/undo"]:
        assert.eq((steps[name].status, steps[name].attempts), ("success", 4))

def simulate_outage(action, status = 503, **options):
    return simulate(lambda: step("notify", action, **options), mocks = {"notify": {"status_code": status}}).steps["notify"]

def test_default_retries_span_a_minute_and_can_be_overridden():
    message = slack(HOOK, "text")
    assert.eq(simulate_outage(message).attempts, 7)
    assert.true(simulate_outage(message).duration > time.minute)
    assert.eq(simulate_outage(message, retries = 0).attempts, 1)
    assert.eq(simulate_outage(message, retries = 2).attempts, 3)
    assert.eq(simulate_outage(message, once = True).attempts, 1)
    assert.eq(simulate_outage(message, status = 404).attempts, 1)

def test_default_retries_do_not_repeat_children():
    def deploy_and_notify():
        step("deploy", shell("deploy"))
        return slack(HOOK, "deployed")

    assert.eq(simulate_outage(call(deploy_and_notify)).attempts, 1)
