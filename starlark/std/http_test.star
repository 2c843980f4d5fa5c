load("http.star", "paginate", "poll")

API = "https://example.com/items"

def simulate_pages(bodies, links = [], **options):
    """Simulates paginate() on bodies, in which an int represents an empty response with that status."""
    mocks = {"all/%d/get" % i: {"status_code": body} if type(body) == "int" else {"output": json.encode(body)} for i, body in enumerate(bodies)}
    for i, link in enumerate(links):
        mocks["all/%d/get" % i]["headers"] = {"link": link}
    return simulate(lambda: step("all", paginate(API, **options)), mocks = mocks).steps

def test_link_header():
    steps = simulate_pages([[1], [2]], links = ['</items?p=9>; rel="last", </items?p=2,3>; rel="next"'], query = {"size": 1})
    assert.eq(steps["all"].value, [1, 2])
    assert.eq(steps["all/1/get"].args["url"], API + "?p=2,3")

def test_cursor():
    pages = [{"data": [1], "meta": {"next": "a&b"}}, {"data": [], "meta": {"next": 0}}, {"data": [2]}]
    steps = simulate_pages(pages, items = "data", next = "meta.next", cursor = "after", query = {"size": 1})
    assert.eq(steps["all"].value, [1, 2])
    assert.eq(steps["all/1/get"].args["query"], {"size": 1, "after": "a&b"})

def test_page_numbers_and_each():
    steps = simulate_pages([[1, 2], [3], []], page = "p", each = lambda items: shell(["load"] + items))
    assert.eq(steps["all"].value, 3)
    assert.eq(steps["all/2/get"].args["query"], {"p": 3})
    assert.eq(steps["all/1/each"].args["command"], ["load", 3])

def test_more_pages_than_one_step_has_stages():
    mocks = {"all/" + "more/" * (i // 200) + "%d/get" % i: {"output": "[%d]" % i} for i in range(1010)}
    mocks["all/" + "more/" * 5 + "1010/get"] = {"output": "[]"}
    assert.eq(simulate(lambda: step("all", paginate(API, page = "p", limit = 2000)), mocks = mocks).steps["all"].value, list(range(1010)))

def test_cross_origin_link_is_rejected():
    for link in ["https://example.org/2", "//example.org/2", "http://example.com/2", "https://example.com@example.org/2"]:
        steps = simulate_pages([{"data": [], "next": link}], items = "data", next = "next")
        assert.contains(steps["all"].error, "another origin")

def test_unexpected_response_fails():
    assert.contains(simulate_pages([{"rows": []}], items = "data")["all"].error, "no list")
    assert.eq(simulate_pages([[1], [2]], page = "p", limit = 2)["all"].status, "failed")

def test_wrong_next_path_fails():
    first = {"data": [1], "meta": {"next_cursor": "b"}}
    assert.contains(simulate_pages([first], items = "data", next = "meta.next", cursor = "after")["all"].error, "meta.next_cursor indicates more")
    assert.contains(simulate_pages([first], items = "data")["all"].error, "meta.next_cursor indicates more")
    assert.contains(simulate_pages([{"data": [1], "total": 2}], items = "data")["all"].error, "total indicates more")
    assert.contains(simulate_pages([{"data": [1]}], links = ["</2>; rel=next"], items = "data", next = "next")["all"].error, "Link header")
    assert.eq(simulate_pages([first], items = "data", next = "meta.next?")["all"].value, [1])

def test_a_single_page():
    for rest in [{}, {"next": None, "more_info": "x"}, {"next": False}, {"has_more": False, "total": 1}, {"nextSyncToken": "x"}]:
        assert.eq(simulate_pages([{"data": [1]} | rest], items = "data", next = "next")["all"].value, [1])

def test_a_page_parameter_that_the_server_ignores():
    assert.contains(simulate_pages([[1], [1]], page = "pg")["all"].error, "page 2 repeats")

def expect_items(expected, bodies, **options):
    result = simulate_pages(bodies, **options)["all"]
    assert.eq(result.error, "")
    assert.eq(result.value, expected)

def expect_error(expected, bodies, **options):
    assert.contains(simulate_pages(bodies, **options)["all"].error, expected)

def test_offset_advances_by_the_items_received():
    steps = simulate_pages([[1, 2, 3], [4], []], offset = "skip", query = {"skip": "10"})
    assert.eq(steps["all"].value, [1, 2, 3, 4])
    assert.eq([steps["all/%d/get" % i].args["query"]["skip"] for i in range(3)], [10, 13, 14])

def test_offset_given_as_page_fails():
    expect_error('write offset = "offset"', [[1, 2, 3], [2, 3, 4]], page = "offset")

def test_position_in_request_body():
    pages = [{"nodes": [1], "end": "a"}, {"nodes": [2], "end": None}]
    steps = simulate_pages(pages, items = "nodes", next = "end", cursor = "variables.after", json = {"q": "x", "variables": {"after": None, "n": 1}})
    assert.eq(steps["all"].value, [1, 2])
    assert.eq(steps["all/0/get"].args["json"], {"q": "x", "variables": {"n": 1}})
    assert.eq(steps["all/1/get"].args["json"], {"q": "x", "variables": {"after": "a", "n": 1}})
    assert.eq(steps["all/1/get"].args.get("query"), None)
    assert.eq(simulate_pages([[1], []], page = "p", form = {"p": 0})["all/1/get"].args["form"], {"p": 1})

def test_cursor_stays_in_query_if_body_lacks_its_key():
    steps = simulate_pages([{"a": [1], "n": "x"}, {"a": [2]}], items = "a", next = "n", cursor = "after", json = {"q": 1})
    assert.eq([steps["all/1/get"].args[name] for name in ["query", "json"]], [{"after": "x"}, {"q": 1}])

def test_keys_with_dots():
    expect_items([1, 2], [{"d": {"a.b": [1]}, "@odata.nextLink": API + "?$skip=1"}, {"d": {"a.b": [2]}}], items = "d.a.b", next = "@odata.nextLink")

def test_omitted_empty_list():
    expect_items([], [{"kind": "list", "resultSizeEstimate": 0}], items = "data", next = "next")
    expect_items([1, 2], [{"data": [1], "next": "a"}, {"next": "b"}, {"data": [2], "next": "c"}, {"data": None}], items = "data", next = "next", cursor = "c")
    expect_items([1], [{"data": [1]}, {}], items = "data", page = "p")
    expect_items([1], [{"message": "ok", "data": [1]}, {"message": "ok", "data": None}], items = "data", page = "p")
    expect_items([1], [[1], None], page = "p")

def test_error_response_is_not_an_empty_page():
    for body in [{"error": "rate limited"}, {"ok": False}, {"message": "try later"}, {"data": None, "errors": [1]}, {"data": "x"}, "text"]:
        expect_error("no list", [{"data": [1]}, body], items = "data", page = "p")
    expect_error("no list", [{"total": 3, "rows": {"a": 1}}], items = "data")

def test_204_or_404_after_the_last_page():
    for status in [204, 404]:
        expect_items([1], [[1], status], page = "p")
        expect_items([1], [[1], status], offset = "o")
        expect_items([1], [{"data": [1], "total": 1, "next": "/2"}, status], items = "data", next = "next")
    expect_items([], [204])

def test_404_before_the_last_page_fails():
    expect_error("404", [404], page = "p")
    expect_error("no list", [404], page = "p", ok_status = [200, 404])
    expect_error("404", [{"data": [1], "next": "/2"}, 404], items = "data", next = "next")
    expect_error("404", [{"data": [1], "has_more": True}, 404], items = "data", page = "p")
    expect_error("1 fewer", [{"data": [1], "total": 2}, 404], items = "data", page = "p")

def test_404_after_an_announced_page_fails():
    for fields in [{"total_pages": 2}, {"links": {"next": "/2"}}, {"next_page": 2}]:
        for mode in ["page", "offset"]:
            expect_error("404", [{"data": [1]} | fields, 404], items = "data", **{mode: "p"})
        expect_items([1], [{"data": [1]} | fields, 404], items = "data", page = "p", strict = False)
    expect_error("404", [[1], 404], links = ["</2>; rel=next"], page = "p")

def test_404_without_an_announced_page_ends_pagination():
    for fields in [{"total_pages": 1}, {"next": None}, {"next": {"href": None}}, {"next_page": 2, "has_more": False}]:
        expect_items([1], [{"data": [1]} | fields, 404], items = "data", page = "p")
    for first_page, page_count in [(0, 1), (4, 5), (5, 5)]:
        expect_items([1], [{"data": [1], "pages": page_count}, 404], items = "data", page = "p", query = {"p": first_page})

def test_page_with_other_fields_instead_of_its_list_fails():
    first = {"data": [1], "code": 0, "id": "a", "next": "/2"}
    for body in [{"detail": "Request was throttled"}, {"Note": "5 calls per minute"}, {"retry_after": 30}, {"code": 429}]:
        expect_error("page 2 has no list", [first, body], items = "data", page = "p")
        expect_error("page 2 has no list", [first, body], items = "data", next = "next")
    expect_error("page 1 has no list", [{"detail": "Request was throttled"}], items = "data", page = "p")
    expect_items([1], [first, {"code": 0, "id": "b", "count": 0, "nextSyncToken": "x"}], items = "data", next = "next")
    expect_items([1], [first, {"Note": "end"}], items = "data", page = "p", strict = False)

def test_link_header_syntax():
    for header, expected in {
        '</a>; title="x, <y>; rel=next", </b>; rel="next"': "/b",
        '</a>; title="say \\"; rel=next, \\""; rel=prev, </b;c,d>;REL = "last Next"': "/b;c,d",
        "</a>; rel=prev; rel=next, </b>; rel=next": "/b",
        '</a>; rel=next; anchor="/other", </a>; rel="next-archive",, </b>; rel=next': "/b",
        "<page2>; rel=next": "/page2",
        "<./x/../y?u=http://z/../#top>; rel=next": "/y?u=http://z/../",
        "<?p=2>; rel=next": "/items?p=2",
        "<HTTPS://Example.com:443/b>; rel=next": "/b",
    }.items():
        assert.eq(simulate_pages([[1], [2]], links = [header])["all/1/get"].args["url"], "https://example.com" + expected)

def test_cycle_fails_before_a_page_is_processed_twice():
    pages = [{"data": [i], "next": token} for i, token in enumerate(["a", "b", "a"])]
    expect_error("already fetched", pages, items = "data", next = "next", cursor = "c", each = lambda items: shell("load"))
    expect_error("already fetched", [[1], [2]], links = ["</2>; rel=next", "</items>; rel=next"])

def test_cycle_that_spans_several_steps():
    mocks = {"all/" + "more/" * (i // 200) + "%d/get" % i: {"json": {"data": [i], "next": (i + 1) % 230}} for i in range(430)}
    result = simulate(lambda: step("all", paginate(API, items = "data", next = "next", cursor = "c")), mocks = mocks)
    assert.contains(result.steps["all"].error, "already fetched")

def test_token_on_the_final_empty_page():
    options = dict(items = "data", next = "next", cursor = "c")
    expect_items([1], [{"data": [1], "next": "a"}, {"data": [], "next": "a"}], **options)
    expect_items([1], [{"data": [1], "next": "a"}, {"data": [], "next": "b", "has_more": False}], **options)
    expect_error("has_more indicates more", [{"data": [1], "next": "a"}, {"data": [2], "next": None, "has_more": True}], **options)

def test_items_that_shift_between_requests():
    expect_error("starts with items", [[1, 2, 3], [3, 4]], offset = "o")
    expect_error("id 1 is on two pages", [[{"id": 1}], [{"id": 2}], [{"id": 1}], []], offset = "o")
    expect_error("total fell from 4 to 3", [{"a": [1, 2], "total": 4}, {"a": [4], "total": 3}], items = "a", offset = "o")
    expect_error("2 fewer", [{"a": [3], "total": 3}, {"a": [], "total": 3}], items = "a", page = "p")

def test_valid_duplicate_items():
    expect_items([1, 1, 1, 2, 3, 1], [[1, 1], [1, 2], [3, 1], []], page = "p")
    expect_items([1, 2, 2], [{"a": [1, 2], "total": 9}, {"a": [2]}, {"a": []}], items = "a", page = "p", strict = False)
    expect_items([1, 2, 3], [{"a": [1, 2], "total": 2}, {"a": [3], "total": 1}, {"a": [], "total": 0}], items = "a", page = "p")

def poll_job():
    step("job", poll(API, until = lambda job: job["done"], every = "1h", tries = 3))

def test_poll_retries_after_errors():
    result = simulate(poll_job, mocks = {
        "job/0/get": {"error": "refused"},
        "job/1/get": {"output": '{"done": false}'},
        "job/2/get": {"output": '{"done": true}'},
    })
    assert.eq(result.status, "success")
    assert.eq(result.steps["job"].value, {"done": True})

def test_poll_fails_after_max_tries():
    result = simulate(poll_job, mocks = {"job/*/get": {"output": '{"done": false}'}})
    assert.eq(result.status, "failed")
    assert.contains(result.steps["job/2"].error, "not ready after 3 requests")
