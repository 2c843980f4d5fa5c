expect(yaml.decode("b: [1, no, 12345678901234567.89]\na: {<<: {x: 1}, y: 2}"), {"b": [1, "no", decimal("12345678901234567.89")], "a": {"x": 1, "y": 2}})
expect([yaml.decode(""), yaml.decode_all("1\n---\n2"), yaml.decode(b"a: 1")], [None, [1, 2], {"a": 1}])
expect(yaml.encode(struct(price = decimal("1.50"), tags = ("on",))), 'price: 1.50\ntags:\n- "on"\n')
expect(toml.decode("z = 1\n[a]\nb = 'c'"), {"z": 1, "a": {"b": "c"}})
---
x = yaml.decode("a: 1\n---\nb: 2") ### yaml.decode: text contains 2 documents; yaml.decode_all
---
x = yaml.decode(None) ### yaml.decode: text must be of type string or bytes, not None
---
x = toml.decode("a = 1", strict = True) ### toml.decode: unexpected keyword argument "strict"
---
x = yaml.safe_load("a: 1") ### yaml.decode\(text\)
---
rows = [{"sku": "00123", "price": "1,50", "note": ""}, {"sku": "7", "price": "", "note": 'a "b"\r\nc'}]
for text in [
    'sku,price,note\n00123,"1,50",\n7,,"a ""b""\r\nc"',
    '\ufeffsku;price;note\r\n00123;1,50;\r\n;;\r\n7;;"a ""b""\r\nc"\r\n\r\n',
    'Prices for May\n\nsku\tprice\tnote\n00123\t1,50\t\n7\t\t"a ""b""\r\nc"\n',
] + [csv.encode(rows, delimiter = delimiter) for delimiter in [",", ";", "\t", "|"]]:
    expect(csv.decode(text), rows)
expect([csv.decode("a,b\n"), csv.decode("1:2", delimiter = ":", columns = ["a", "b"]), csv.decode(b"a\ncaf\xe9", encoding = "latin1")], [[], [{"a": "1", "b": "2"}], [{"a": "café"}]])
expect(csv.decode("x,y\na,b\n1,2\nend", skip_rows = 1, skip_footer = 1), [{"a": "1", "b": "2"}])
expect(csv.decode("a,b\nx,2\nTotal,2", total_row = "skip"), [{"a": "x", "b": "2"}])
expect(csv.encode([{"a": decimal("1.50"), "b": None}, {"c": True, "a": "x,y"}]), 'a,b,c\n1.50,,\n"x,y",,true\n')
expect([csv.encode([[1, 2]], columns = ["a", "b"]), csv.encode([], columns = ["a"])], ["a,b\n1,2\n", "a\n"])
---
x = csv.decode("a,b\n1,2\n3") ### csv.decode: text, line 3: the row has 1 of the 2 cells
---
x = csv.decode("ann,10\nlin,20") ### the header contains "10".*columns=
---
x = csv.decode("a,a\n1,2") ### two columns are named "a"
---
x = csv.decode("") ### text is empty
---
x = csv.decode(b"a\x00,\x00b\x00") ### binary data, not CSV
---
x = csv.decode("a", skip_rows = -1) ### skip_rows must be a non-negative
---
x = csv.encode([{"a": 1}], delimiter = "") ### delimiter is ""
---
x = csv.encode([1]) ### rows must be all dicts or all lists
---
root = xml.decode("<r><a><b>1</b><c><b>2</b></c></a><b>3</b><a><b>4</b></a></r>")
def list_texts(path):
    return "".join([element["text"] for element in xml.findall(root, path)])
expect([list_texts(path) for path in ["a/b", "b", "//b", ".//b", "a//b", "*/*/b", "./b", "x"]], ["14", "3", "1234", "1234", "124", "2", "3", ""])
expect([xml.find(root, "//c/b")["text"], xml.find(root, "x")], ["2", None])
---
x = xml.find(xml.decode("<r/>"), "a[@id='1']") ### path .* is not supported
---
x = xml.find(xml.decode("<r/>"), "/r") ### path "/r" is not supported
---
x = xml.find(xml.decode("<r/>"), "") ### path "" is not supported
---
x = xml.find({}, "a") ### element has no list of children
---
m = re.search(r"(?P<city>\w+) (\d+)(x)?", "in Zürich 8001")
expect([m.group(), m.group("city"), m.group(2), m.groups(), m.groups(""), m.groupdict()],
       ["Zürich 8001", "Zürich", "8001", ["Zürich", "8001", None], ["Zürich", "8001", ""], {"city": "Zürich"}])
expect([m.span(1), m.start(3), "in Zürich 8001"[m.start(2):m.end(2)], bool(m)], [[3, 10], -1, "8001", True])
expect([re.search("x", "a"), re.match("b", "ab"), re.fullmatch("a", "a\n"), re.fullmatch("a|ab", "ab").group()], [None, None, None, "ab"])
expect([re.findall(r"\b\w+\b", "café Über"), re.findall(r"(\d)x", "1x2x"), re.findall(r"(a)|(b)", "ab")], [["café", "Über"], ["1", "2"], [["a", ""], ["", "b"]]])
expect([found.start() for found in re.finditer("a", "aba")], [0, 2])
expect([re.sub(r"(?P<a>\w)(\d)", r"\2\g<a>$1\n", "a1 b2", count = 1), re.sub("x*", "-", "axb")], ["1a$1\n b2", "-a--b-"])
expect([re.split(r"\s*,\s*", "a , b,c", maxsplit = 1), re.split("(-)|,", "a-b,c")], [["a", "b,c"], ["a", "-", "b", None, "c"]])
expect([re.findall("^a.", "A\nab", re.I | re.M | re.S), re.fullmatch("a b # comment", "ab", re.VERBOSE).group()], [["A\n", "ab"], "ab"])
expect([re.findall(r"(?<=\$)\d{,2}(?!%)", "$12"), re.findall(r"(?P<c>\w)(?P=c)", "hello"), re.findall(r"[a-c-[b]]|\_|x\Z", "b] _ x\n")], [["12"], ["l"], ["b]", "_"]])
expect(re.escape("a.b (c)"), r"a\.b\ \(c\)")
words = re.compile("[a-z]+", re.IGNORECASE)
expect([words.findall("Ab 1 c"), words.sub("x", "Ab 1"), words.match("1"), re.search(words, "1 B").group()], [["Ab", "c"], "x 1", None, "B"])
---
x = re.search("a)(b", "") ### re.search: invalid pattern `a\)\(b`
---
a = step("a", shell("true"))
x = re.findall("(", a.output) ### re.findall: invalid pattern
---
x = re.sub("a", r"\1", "") ### repl refers to the group 1
---
x = re.sub("a", r"C:\dir", "a") ### invalid escape \\d
---
x = re.sub("a", "b", "a", count = -1) ### count must be a non-negative
---
x = re.search("a", "a", 1) ### flags must combine
---
x = re.search("a", "a").group("name") ### the pattern has no group name
---
x = re.sub("", "x" * 100000, "y" * 1000) ### exceeds 64 MB
---
expect([base64.encode("é?>>"), base64.encode(b"\xff\xfe", url_safe = True), base64.decode("w6k/\nPj4="), base64.decode("__4", binary = True)],
       ["w6k/Pj4=", "__4=", "é?>>", b"\xff\xfe"])
expect(hashlib.sha256(""), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855")
---
x = base64.decode("a*b") ### text is not valid base64
---
x = base64.decode("//4=") ### not UTF-8 text; pass binary = True
---
expect([urllib.quote("a b/é+~%2F"), urllib.quote("a/b:c", safe = ":"), urllib.unquote("%C3%A9+")], ["a%20b/%C3%A9%2B~%252F", "a%2Fb:c", "é+"])
expect(urllib.parse("postgres://ann:p%40ss@[::1]:5432/a%2Fb?z=1&a=x+y;&z=#top"), {
    "scheme": "postgres", "username": "ann", "password": "p@ss", "hostname": "::1", "port": 5432,
    "path": "/a%2Fb", "query": "z=1&a=x+y;&z=", "params": {"z": ["1", ""], "a": ["x y;"]}, "fragment": "top",
})
expect(urllib.parse("/a").values(), ["", None, None, None, None, "/a", "", {}, ""])
---
x = urllib.parse("db://ann:pass/word@host") ### url is not valid; percent-encode the special characters in its password
---
x = urllib.unquote("100%") ### invalid URL escape
---
# A variable shadows a module.
def describe(re):
    return csv + re + yaml()
def yaml():
    return "!"
csv = "out.csv"
expect([describe("?"), [xml for xml in "ab".elems()]], ["out.csv?!", ["a", "b"]])
step("a", call(describe, "?"))
---
# Decoding preserves taint.
x = yaml.decode(param("config", "count: '3'"))["count"] == 3 ### cannot compare text with a number
