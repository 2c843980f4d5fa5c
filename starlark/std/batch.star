"""Processing many items, in parallel batches or in sequential groups. The items may be an earlier step's result."""

def chunks(items, size):
    """Splits items into lists of length size. The last may be shorter.

    Example:
        chunks([1, 2, 3], 2)  # [[1, 2], [3]]
    """
    if type(size) != "int" or size < 1:
        fail("size must be a whole number of at least 1, not %r" % (size,))
    if type(items) == "string":
        fail("items must be a list, not text; a step's .lines is a list")
    items = list(items)
    return [items[i:i + size] for i in range(0, len(items), size)]

def in_batches(items, size, work, collect = None, **options):
    """Returns an action that runs work(batch) for each batch of items, in parallel, as the steps batch-0 and so on.

    Args:
        work: a function from a list of items to an action.
        collect: a result field, such as "json". The step's .value is then the list of that field for each batch.
        **options: options for each batch's step, such as retries or pool. An undo or cleanup function receives the batch.

    Example:
        step("resize", in_batches(found.lines, 50, lambda paths: shell(["mogrify", "-resize", "50%"] + paths)))
    """

    def spread(items):
        steps = [step("batch-%d" % i, work(batch), **_options_for(batch, options)) for i, batch in enumerate(chunks(items, size))]
        return [getattr(each, collect) for each in steps] if collect else None

    return call(spread, items)

def rolling(items, work, size = 1, pause = None, name = str, **options):
    """Returns an action that runs work(item) for size items at a time. A failure stops the later groups.

    A resume continues with the items that did not succeed.

    Args:
        work: a function from an item, such as a host, to an action. For several steps, return call(...).
        size: the number of items in a group.
        pause: the delay between groups.
        name: a function from an item to its step's name.
        **options: options for each item's step, such as retries. An undo or cleanup function receives the item.

    Example:
        step("deploy", rolling(HOSTS, lambda host: ssh(host, ["systemctl", "restart", "app"]), size = 2))
    """

    def roll(items):
        before = []
        for number, wave in enumerate(chunks(items, size)):
            if before and pause:
                before = [step("pause-%d" % number, sleep(pause), needs = before)]
            before = [step(name(item), work(item), needs = before, **_options_for(item, options)) for item in wave]

    return call(roll, items)

def _options_for(item, options):
    return {
        name: value(item) if name in ["undo", "cleanup"] and type(value) == "function" else value
        for name, value in options.items()
    }
