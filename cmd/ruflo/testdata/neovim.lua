-- Uses each feature of "ruflo lsp" on flow.star. TestNeovim checks the saved file.
local timeout_ms = 60000

local function wait_until(description, condition)
  assert(vim.wait(timeout_ms, condition, 20), "timed out waiting for " .. description)
end

local function set_line(index, text)
  vim.api.nvim_buf_set_lines(0, index, index + 1, false, { text })
end

-- Moves the cursor to the last character of text in the zero-based line, plus offset.
local function move_cursor(index, text, offset)
  local _, last = vim.fn.getline(index + 1):find(text, 1, true)
  vim.api.nvim_win_set_cursor(0, { index + 1, last - 1 + offset })
end

local function send_request(method)
  local client = vim.lsp.get_clients({ name = "ruflo" })[1]
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  local response = assert(client:request_sync("textDocument/" .. method, params, timeout_ms, 0))
  assert(not response.err, vim.inspect(response.err))
  return response.result
end

vim.cmd.edit("flow.star")
wait_until("the server", function() return #vim.lsp.get_clients({ bufnr = 0 }) == 1 end)

set_line(0, "load('lib.star','greet')")
set_line(1, "a=step('😀',greet('ran'))")
set_line(2, "b=['😀',missing]")
wait_until("a diagnostic", function() return #vim.diagnostic.get(0) == 1 end)
local diagnostic = vim.diagnostic.get(0)[1]
assert(vim.fn.getline(diagnostic.lnum + 1):sub(diagnostic.col + 1, diagnostic.end_col) == "missing", vim.inspect(diagnostic))

set_line(2, "b=['😀',a.]")
move_cursor(2, "a.", 1)
local labels = vim.tbl_map(function(item) return item.label end, send_request("completion"))
assert(vim.list_contains(labels, "exit_code") and not vim.list_contains(labels, "status_code"), vim.inspect(labels))
set_line(2, "b=['😀',a.exit_code]")
wait_until("no diagnostic", function() return #vim.diagnostic.get(0) == 0 end)

move_cursor(1, "greet(", 1)
local lines = vim.lsp.util.convert_signature_help_to_markdown_lines(send_request("signatureHelp"))
assert(vim.list_contains(lines, "greet(name)"), vim.inspect(lines))
move_cursor(1, ",g", 0)
assert(send_request("hover").contents.value:find("Greets name.", 1, true))

vim.lsp.buf.format({ timeout_ms = timeout_ms })
vim.cmd.write()

move_cursor(1, "greet", 0)
vim.lsp.buf.definition()
wait_until("the library", function() return vim.fn.expand("%:t") == "lib.star" end)
assert(vim.deep_equal(vim.api.nvim_win_get_cursor(0), { 2, 4 }))

local client = vim.lsp.get_clients({ name = "ruflo" })[1]
client:stop()
wait_until("the server's exit", function() return vim.lsp.get_client_by_id(client.id) == nil end)
