# ruflo test examples/order_test.star

DECLINED = {"charge": {"error": "the card was declined"}}

def test_a_paid_order_ships_without_asking():
    result = simulate("order.star")
    assert.eq(result.steps["decision"].status, "skipped")
    assert.eq(result.steps["ship"].args["command"], ["echo", "shipped", "A-1001", "paid"])

def test_an_unpaid_order_ships_once_approved():
    result = simulate("order.star", mocks = DECLINED, signals = {"decision": struct(after = "2d", value = True)})
    assert.eq(result.status, "success")
    assert.eq(result.steps["charge"].attempts, 4)
    assert.eq(result.steps["settle"].value, "on invoice")

def test_a_refusal_puts_the_stock_back():
    result = simulate("order.star", mocks = DECLINED, signals = {"decision": False})
    assert.eq(result.steps["ship"].status, "blocked")
    assert.eq(result.steps["reserve/undo"].status, "success")

def test_three_days_of_silence_put_the_stock_back():
    result = simulate("order.star", mocks = DECLINED)
    assert.eq(result.steps["decision"].duration, 72 * time.hour)
    assert.eq(result.steps["reserve/undo"].status, "success")
