load("paths.star", "basename", "dirname", "extension", "join", "stem", "with_extension")

def test_join():
    assert.eq(join("out/", "", "a b", "c.csv"), "out/a b/c.csv")
    assert.eq(join("/", "etc"), "/etc")
    assert.eq(join("out", "/tmp", "x"), "/tmp/x")

def test_basename_and_dirname():
    for path, folder, name in [("data/a.csv", "data", "a.csv"), ("a", ".", "a"), ("/a", "/", "a"), ("a//b/", "a", "b"), ("/", "/", "")]:
        assert.eq((dirname(path), basename(path)), (folder, name))

def test_stem_and_extension():
    for path, start, ending in [("d/a.tar.gz", "a.tar", ".gz"), (".env", ".env", ""), ("v1.2/notes", "notes", ""), ("..", "..", "")]:
        assert.eq((stem(path), extension(path)), (start, ending))

def test_with_extension():
    assert.eq(with_extension("data/a.csv", ".json"), "data/a.json")
    assert.eq(with_extension("v1.2/notes", "txt"), "v1.2/notes.txt")
    assert.eq(with_extension("a.csv", ""), "a")
