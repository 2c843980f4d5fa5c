"""Calendar dates in the format "2030-05-06". A date has no time zone, so daylight saving cannot skip or repeat one."""

_LAYOUT = "2006-01-02"
_DAY = 24 * 60 * 60

def today(zone = None):
    """Returns the date of run.time in zone. For a scheduled or backfilled run, that is the scheduled date.

    The default zone is the flow's time zone.

    Example:
        yesterday = add_days(today("Europe/Berlin"), -1)
    """
    return (run.time.in_location(zone) if zone else run.time).format(_LAYOUT)

def add_days(day, count):
    """Returns the day that is count days later, or earlier if count is negative."""
    return time.from_timestamp(_parse(day).unix + count * _DAY).in_location("UTC").format(_LAYOUT)

def days(first, last):
    """Lists the days from first to last, inclusive."""
    return [add_days(first, i) for i in range((_parse(last).unix - _parse(first).unix) // _DAY + 1)]

def weekday(day):
    """Returns the day's English name, such as "Monday"."""
    return _parse(day).format("Monday")

def month_start(day):
    """Returns the first day of that day's month."""
    return add_days(day, 1 - _parse(day).day)

def month_end(day):
    """Returns the last day of that day's month."""
    return add_days(month_start(add_days(month_start(day), 31)), -1)

def _parse(day):
    if type(day) != "string" or [len(part) for part in day.split("-")] != [4, 2, 2]:
        fail('a day is written like "2030-05-06", not %r; today() gives that of run.time' % (day,))
    return time.parse_time(day, format = _LAYOUT, location = "UTC")
