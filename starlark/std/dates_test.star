load("dates.star", "add_days", "days", "month_end", "month_start", "today", "weekday")

def test_today_converts_run_time_to_zone():
    def both():
        step("days", call(lambda *found: found, today(), today("Asia/Tokyo")))

    result = simulate(both, time = "2030-05-06T20:00:00Z")
    assert.eq(result.steps["days"].value, ["2030-05-06", "2030-05-07"])

def test_today_defaults_to_flow_zone():
    def nightly():
        flow(schedule = "0 5 * * *", timezone = "Asia/Tokyo")
        step("day", call(lambda: today()))

    assert.eq(simulate(nightly, time = "2030-05-06T20:00:00Z").steps["day"].value, "2030-05-07")

def test_add_days():
    assert.eq(add_days("2028-02-28", 1), "2028-02-29")
    assert.eq(add_days("2030-01-01", -1), "2029-12-31")

def test_days():
    assert.eq(days("2030-03-30", "2030-04-01"), ["2030-03-30", "2030-03-31", "2030-04-01"])
    assert.eq(days("2030-04-02", "2030-04-01"), [])

def test_weekday():
    assert.eq(weekday("2030-05-06"), "Monday")

def test_months():
    assert.eq(month_start("2030-01-31"), "2030-01-01")
    assert.eq([month_end(day) for day in ["2030-01-31", "2028-02-01", "2030-12-15"]], ["2030-01-31", "2028-02-29", "2030-12-31"])

def test_invalid_date_is_rejected():
    assert.fails(lambda: weekday("6.5.2030"), "a day is written like")
    assert.fails(lambda: weekday("2030-02-30"), "day out of range")
