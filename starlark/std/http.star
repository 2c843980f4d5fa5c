"""Several HTTP requests as one step. Each request is recorded, so a resume continues where the run stopped."""

# A step can chain only 1,000 call() stages, so pagination continues in a child step.
_PAGES_PER_STEP = 200

# These names are normalized as in _list_fields.
_PAGE_COUNT_FIELDS = ("pages", "totalpages", "pagecount", "lastpage")
_NEXT_PAGE_FIELDS = ("next", "nextpage", "nextpageurl", "nexturl", "nextlink", "nextoffset", "@odata.nextlink")

def paginate(url, items = None, next = None, cursor = None, page = None, each = None, limit = 1000, retries = 3, offset = None, strict = True, **request):
    """Returns an action that fetches every page of a JSON API. Its .value is the list of all items.

    With none of next, cursor, page and offset, it follows the Link header's rel="next".
    The step fails if pages repeat or overlap, if the API reports more items than it returned, or if
    a link leads to another origin, which would receive your credentials. The requests are the steps
    0/get, 1/get and so on; after every 200 they continue one level down, as more/200/get.

    cursor, page and offset name a query parameter. If json or form has that key or path, as in
    json = {"variables": {"after": None}} with cursor = "variables.after", it is sent there instead.

    Args:
        items: the path of a page's list, such as "data.users". By default the page is the list.
        next: the path of the next page's URL, or with cursor of its token. Null, "" or a missing key ends
            pagination. A trailing ? accepts that even if the page has other signs of more pages.
        cursor: the parameter that receives that token.
        page: a parameter that counts pages until one is empty: from 1, or from its value in the request.
        each: a function from one page's items to an action. Items are then not collected, and .value
            is their count. Use it when they would exceed a value's limit of 64 MB.
        limit: the maximum number of requests. Needing more is a failure.
        retries: the number of retries for each request.
        offset: a parameter that counts items until a page is empty: from 0, or from its value in the request.
        strict: False accepts items that repeat across pages, a total that does not match the items, a 404
            where a next page was announced, and a page that has new fields instead of its list.
        **request: passed to http(), such as headers, auth and query.

    Example:
        users = step("users", paginate(API + "/users", items = "users", next = "meta.next", cursor = "after"))
    """
    if cursor and not next:
        fail("paginate(cursor = ...) needs next, the path of the token in a page")
    if len([mode for mode in [next, page, offset] if mode]) > 1:
        fail("paginate() takes only one of next, page and offset")
    parameter = _locate_parameter(request, cursor or page or offset)
    options = struct(items = items, next = next, cursor = cursor, page = page, offset = offset, strict = strict, has_each = each != None)

    # Each function returns the next as a stage of the same step, and passes earlier responses as
    # handles. A loop() would record all the items so far in every round.
    def start(first_url, position):
        return fetch_page(_create_state(options, first_url, position), [])

    def fetch_page(state, responses, needs = None):
        if state["index"] >= limit:
            fail("there are more than %d pages; raise limit" % limit)
        action = _build_request(url, request, parameter, state)
        response = step("%d/get" % state["index"], action, retries = retries, needs = needs)
        return call(process_page, state, responses, response)

    def process_page(state, responses, response):
        previous_body = _parse_body(responses[-1]) if responses else None
        current = _read_page(options, state, previous_body, response)
        _check_consecutive_pages(options, state, previous_body, current)
        next_state = _advance_state(options, state, current)
        handler = step("%d/each" % state["index"], each(current.items)) if each and current.items else None
        responses = [response] if each else responses + [response]
        if next_state == None:
            return state["item_count"] + len(current.items) if each else collect_items(responses, [])
        if next_state["index"] % _PAGES_PER_STEP:
            return fetch_page(next_state, responses, handler)
        remaining = step("more", call(fetch_page, next_state, [response], handler)).value
        return remaining if each else call(collect_items, responses[:-1], remaining)

    def collect_items(responses, remaining):
        pages = [_get_value(_parse_body(response), items) or [] for response in responses] + [remaining]
        if strict:
            _check_unique_records(pages)
        return [item for page_items in pages for item in page_items]

    return call(start, url, parameter.initial if parameter else None)

def poll(url, until = None, every = "10s", tries = 60, **request):
    """Returns an action that repeats a request until it succeeds and until(body) is true.

    Its .value is that last body, parsed as JSON. Without until, any 2xx response ends it and .value is None.
    The delays are durable timers and occupy no concurrency slot.

    Args:
        until: a function of the parsed body. It may call fail() to stop polling.
        every: the delay between requests.
        tries: the maximum number of requests.
        **request: passed to http().

    Example:
        job = step("export", poll(API + "/jobs/7", until = lambda job: job["state"] == "done"))
    """

    def send_request(request_count):
        pause = step("pause", sleep(every)) if request_count else None
        return call(check_response, request_count + 1, step("get", http(url, **request), needs = pause, retries = 0, allow_failure = True))

    def check_response(request_count, response):
        if response.ok and not until:
            return done(None)
        if response.ok and until(response.json):
            return done(response.json)
        if request_count == tries:
            fail("not ready after %d requests; the last gave: %s" % (request_count, response.error or response.output[:200]))
        return request_count

    return loop(send_request, 0, limit = tries)

# Paths

def _resolve_path(value, path):
    """Returns the keys that a dotted path names in value, or None. A key may itself contain dots."""
    if not path:
        return []
    parts = path.split(".")
    for end in range(1, len(parts) + 1) if type(value) == "dict" else []:
        key = ".".join(parts[:end])
        keys = _resolve_path(value[key], ".".join(parts[end:])) if key in value else None
        if keys != None:
            return [key] + keys
    return None

def _get_value(value, path):
    keys = _resolve_path(value, path)
    for key in keys or []:
        value = value[key]
    return None if keys == None else value

def _replace_value(container, keys, value):
    """Returns a copy of container with value at keys. None removes the last key."""
    copy = dict(container)
    copy[keys[0]] = _replace_value(container[keys[0]], keys[1:], value) if keys[1:] else value
    if type(copy[keys[0]]) == "NoneType":
        copy.pop(keys[0])
    return copy

def _list_fields(body, prefix = ""):
    """Returns the path, normalized name and value of each field that is not inside a list."""
    fields = []
    for key, value in body.items() if type(body) == "dict" else []:
        name = key.lower().replace("_", "").replace("-", "")
        if "prev" not in name and "sync" not in name:  # these never refer to the next page
            fields += [struct(path = prefix + key, name = name, value = value)] + _list_fields(value, prefix + key + ".")
    return fields

# Requests

def _locate_parameter(request, name):
    """Returns the http() argument, keys and initial value of the position parameter, or None for links."""
    if not name:
        return None
    for argument in ["query", "json", "form"]:
        keys = _resolve_path(request.get(argument), name)
        if keys:
            return struct(argument = argument, keys = keys, initial = _get_value(request[argument], name))
    return struct(argument = "query", keys = [name], initial = None)

def _build_request(url, request, parameter, state):
    request = dict(request)
    if state["accepts_404"]:
        ok_status = request.get("ok_status") or list(range(200, 207))
        request["ok_status"] = [ok_status, 404] if type(ok_status) == "int" else list(ok_status) + [404]
    if parameter:
        request[parameter.argument] = _replace_value(request.get(parameter.argument) or {}, parameter.keys, state["position"])
    elif state["index"]:
        url, request["query"] = raw(state["position"]), None
    return http(url, **request)

# Pages

def _create_state(options, first_url, position):
    """Returns the state before the first request. position is a page number, offset, token or URL."""
    skipped_count = 0  # the items before the first page, or None if that is unknown
    if options.page:
        position = 1 if position == None else int(position)
        skipped_count = 0 if position <= 1 else None
    elif options.offset:
        position = int(position or 0)
        skipped_count = position
    elif not options.cursor:
        position = first_url
    return {
        "index": 0,
        "position": position,
        "item_count": 0,
        "skipped_count": skipped_count,
        "visited": [],
        "total": None,
        "accepts_404": False,
    }

def _parse_body(response):
    return None if response.status_code in [204, 404] else response.json

def _read_page(options, state, previous_body, response):
    body = _parse_body(response)
    fields, items = _list_fields(body), _get_value(body, options.items)
    is_unexpected_404 = response.status_code == 404 and not state["accepts_404"]
    if type(items) != "list" and (items != None or is_unexpected_404 or not _omits_empty_list(options, body, fields, previous_body)):
        hint = "it may be an error response" if state["item_count"] else 'give its path, as in items = "data"'
        fail("page %d has no list at items = %r; %s. The page starts with: %s" %
             (state["index"] + 1, options.items, hint, "".join(response.output[:200].codepoints())))
    flags = [field for field in fields if type(field.value) == "bool" and field.name.startswith(("hasmore", "hasnext", "more"))]
    return struct(
        body = body,
        fields = fields,
        items = items or [],
        total = _get_total(fields),
        more_flag = flags[0] if flags else None,
        link = _find_next_link((response.headers or {}).get("link", "")),
    )

def _omits_empty_list(options, body, fields, previous_body):
    """Distinguishes an empty page from an error response and from a wrong items path."""
    for field in fields:
        previous_value = _get_value(previous_body, field.path)
        is_error = field.name.startswith(("error", "message", "detail")) if field.value else field.name in ["ok", "success"]

        # An empty page has the fields and the status of the previous page.
        if options.strict and previous_body != None and field.value:
            is_error = is_error or previous_value == None or field.name in ["status", "code", "msg"]
        if is_error and json.encode(field.value) != json.encode(previous_value):
            return False
        if previous_body == None and (type(field.value) == "list" or field.value and _get_total([field])):
            return False
    return type(body) in ["dict", "NoneType"]

def _get_total(fields):
    names = ["total", "totalcount", "totalitems", "totalresults", "totalsize", "totalelements", "@odata.count"]
    totals = [field.value for field in fields if field.name in names and type(field.value) == "int"]
    return totals[0] if totals else None

def _advance_state(options, state, page):
    """Returns the state before the next request, or None after the last page."""
    item_count = state["item_count"] + len(page.items)
    total = state["total"] if page.total == None else page.total
    missing_count = None if None in [total, state["skipped_count"]] else total - state["skipped_count"] - item_count
    has_more = page.more_flag.value if page.more_flag else None if missing_count == None else missing_count > 0
    visited = state["visited"]
    if options.page or options.offset:
        position = _find_next_number(options, state, page, missing_count)
        accepts_404 = not (page.more_flag.value if page.more_flag else options.strict and _announces_next_page(options, state, page))
    else:
        # Of an earlier step's pages only the first is kept, which still detects every cycle.
        visited = visited + [str(state["position"])]
        if state["index"] % _PAGES_PER_STEP == 0:
            sample_count = state["index"] // _PAGES_PER_STEP
            visited = visited[:sample_count] + visited[-1:]
        position = _find_next_pointer(options, state, page, visited)
        accepts_404 = has_more == False  # otherwise it is an expired link or token
    if position == None:
        return None
    return state | {
        "index": state["index"] + 1,
        "position": position,
        "item_count": item_count,
        "visited": visited,
        "total": total,
        "accepts_404": accepts_404,
    }

def _announces_next_page(options, state, page):
    """Returns whether a numbered page has a next link, or a page count that the pages so far do not reach."""

    # After a later start, the page number may count from 0, and an offset gives no page number.
    page_number = state["index"] + 1 if state["skipped_count"] == 0 else state["position"] + 1
    for field in page.fields:
        if field.name in _NEXT_PAGE_FIELDS and field.value and type(field.value) != "dict":
            return True
        if field.name in _PAGE_COUNT_FIELDS and type(field.value) == "int" and field.value > page_number:
            return True
    return page.link != None

def _find_next_number(options, state, page, missing_count):
    """Returns the next page number or offset, or None."""
    has_more = page.more_flag and page.more_flag.value
    if page.items or has_more and options.page:
        return state["position"] + (1 if options.page else len(page.items))
    if has_more:
        fail("the page at offset %d is empty, but %s is true" % (state["position"], page.more_flag.path))
    if options.strict and (missing_count or 0) > 0:
        fail(("the pages ended after %d items, %d fewer than the API's total; check the first page number or offset, " +
              "or set strict = False if the total is an estimate") % (state["item_count"], missing_count))
    return None

def _find_next_pointer(options, state, page, visited):
    """Returns the next page's URL or token, or None."""
    path = (options.next or "").removesuffix("?")
    pointer = _get_value(page.body, path) if path else page.link
    if pointer == None or type(pointer) in ["string", "bool"] and not pointer:
        if not (options.next or "").endswith("?"):
            _check_last_page(path, state["index"], page)
        return None
    if not options.cursor:
        # A Link header may contain any relative reference, but a bare word in a body is a token.
        if type(pointer) != "string" or path and not (pointer.startswith(("/", "./", "../")) or "?" in pointer or "://" in pointer):
            fail("the next page is given as %r, which is no URL; if it is a token, name its parameter with cursor" % (pointer,))
        pointer = _resolve_link(state["position"], pointer)
    is_repeated = str(pointer) in visited

    # Some APIs return a token even with the empty page after the last item.
    if not page.items and (not page.more_flag.value if page.more_flag else state["item_count"] and str(pointer) == visited[-1]):
        return None
    if is_repeated:
        fail("the next page is one that was already fetched; check next and cursor against the API's manual, " +
             "and if the cursor belongs in the body, give json or form that key")
    return pointer

def _check_last_page(path, index, page):
    """Fails if a page without a next URL or token indicates more pages, as with a wrong next."""
    evidence = page.more_flag.path if page.more_flag and page.more_flag.value else None
    if index == 0 and not (path and _resolve_path(page.body, path)):
        evidence = "its Link header" if page.link else _find_sign_of_more(page)
    if evidence:
        missing = "nothing at next = %r" % path if path else "no Link header to the next"
        fail("page %d has %s, but %s indicates more pages; set next, cursor, page or offset to suit the API" % (index + 1, missing, evidence))

def _find_sign_of_more(page):
    """Returns the path of a field such as next_cursor, has_more or total_pages that implies a second page."""
    for field in page.fields:
        number = field.value if type(field.value) == "int" else 0
        if field.value and (field.name == "after" or any([word in field.name for word in ["next", "more", "continu"]])):
            return field.path
        if field.name in _PAGE_COUNT_FIELDS and number > 1:
            return field.path
        if (field.name == "count" or _get_total([field])) and number > len(page.items):
            return field.path
    return None

# Duplicate and missing items

def _check_consecutive_pages(options, state, previous_body, page):
    previous_items = _get_value(previous_body, options.items) or []
    label = "page %d" % (state["index"] + 1)
    parameter = options.page or options.offset or options.cursor
    previous_json = json.encode(previous_items)
    may_overlap = page.items and json.encode(page.items[0]) in previous_json  # skips the checks for most pages
    if may_overlap and json.encode(page.items) == previous_json and (options.strict or options.page or options.offset):
        fail("%s repeats the previous page; %s" % (label, "does the API use the parameter %r?" % parameter if parameter else "check next"))
    if not options.strict:
        return
    if may_overlap and _is_overlapping(previous_items, page.items):
        cause = "if %r counts items, write offset = %r instead of page" % (parameter, parameter) if options.page else "the data may have changed"
        fail("%s starts with items that the previous page ends with; %s. If equal items are expected, set strict = False" % (label, cause))
    if options.has_each:  # otherwise all pages are checked at the end
        _check_unique_records([previous_items, page.items])

    # A total that is not larger than its page may count only that page.
    if (options.page or options.offset) and state["total"] and page.total and len(page.items) < page.total and page.total < state["total"]:
        fail("the API's total fell from %d to %d at %s, so items may have been skipped; run the step again, or set strict = False" %
             (state["total"], page.total, label))

def _is_overlapping(previous_items, items):
    previous, current = [json.encode(item) for item in previous_items], [json.encode(item) for item in items]

    # If a page has equal items itself, equal items at the boundary prove nothing.
    if current[0] not in previous or len(set(previous)) < len(previous) or len(set(current)) < len(current):
        return False
    suffix = previous[previous.index(current[0]):]
    return suffix[:len(current)] == current[:len(suffix)]

def _check_unique_records(pages):
    """Fails if an item that has an id is on two pages, which means that the order changed between requests."""
    first_records, page_indexes = {}, {}
    for index, items in enumerate(pages):
        for item in items:
            id = item.get("id", item.get("Id", item.get("_id"))) if type(item) == "dict" else None
            if id == None:
                continue

            # Whole items are compared only once their id has occurred twice.
            key = str(id)
            if key not in first_records:
                first_records[key] = (item, index)
                continue
            page_indexes.setdefault(json.encode(first_records[key][0]), first_records[key][1])
            if page_indexes.setdefault(json.encode(item), index) != index:
                fail(("the item with id %r is on two pages, so another may be missing; request a stable sort order, " +
                      "or set strict = False") % (id,))

# Links

def _split_link_header(header):
    """Returns each link of an RFC 8288 header as a list: its target, then its unquoted parameters."""
    links, token, closer, is_escaped = [[]], "", None, False
    for character in (header + ",").codepoints():
        if is_escaped:
            token, is_escaped = token + character, False
        elif closer == '"' and character == "\\":
            is_escaped = True
        elif character == closer:
            closer = None
        elif closer == None and (character == '"' or character == "<" and not links[-1]):
            closer = '"' if character == '"' else ">"
        elif closer == None and character in ",;":
            links[-1].append(token.strip())
            links += [[]] if character == "," else []
            token = ""
        else:
            token += character
    return [link for link in links if link]

def _find_next_link(header):
    for link in _split_link_header(header):
        parameters = {}
        for parameter in link[1:]:
            name, _, value = parameter.lower().partition("=")
            parameters.setdefault(name.strip(), value)  # the first occurrence counts

        # A link with an anchor describes another resource.
        if "next" in parameters.get("rel", "").split() and not parameters.get("anchor"):
            return link[0]
    return None

def _split_url(url):
    """Returns the scheme, authority, path and query (with its "?") of a URL or a relative reference."""
    path, separator, query = url.partition("#")[0].partition("?")
    scheme, authority = "", ""
    if ":" in path.partition("/")[0]:
        scheme, _, path = path.partition(":")
    if path.startswith("//"):
        authority, slash, path = path[2:].partition("/")
        path = slash + path
    return scheme, authority, path, separator + query

def _normalize_origin(scheme, authority):
    default_port = ":443" if scheme.lower() == "https" else ":80"
    return (scheme + "://" + authority.rpartition("@")[2].removesuffix(default_port)).lower()

def _resolve_link(base, link):
    """Resolves link against base as RFC 3986 defines, and fails if that changes the origin."""
    scheme, authority, base_path, base_query = _split_url(base)
    link_scheme, link_authority, path, query = _split_url(link)
    origin = _normalize_origin(link_scheme or scheme, link_authority or authority)
    if origin != _normalize_origin(scheme, authority):
        fail("the next page is at another origin, " + origin)
    if not link_authority and not path:
        path, query = base_path, query or base_query
    elif not link_authority and not path.startswith("/"):
        path = base_path.rpartition("/")[0] + "/" + path
    return scheme + "://" + authority + _remove_dot_segments(path) + query

def _remove_dot_segments(path):
    segments = []
    for segment in path.split("/")[1:]:
        if segment == "..":
            segments = segments[:-1]
        elif segment != ".":
            segments.append(segment)
    return "".join(["/" + segment for segment in segments]) + ("/" if path.endswith(("/.", "/..")) else "")
