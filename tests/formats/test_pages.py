"""Alt texts in HTML and Markdown. Another parser of each says what a changed page means."""

from html.parser import HTMLParser

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from capmend.errors import CapmendError
from capmend.formats import ReadOptions, read_captions
from capmend.formats.undo import undo


def dog_to_cat(caption):
    return caption.replace("dog", "cat") or "New"


def elements(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


@pytest.mark.parametrize("dress", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("p.html", '<img src="a.jpg" alt="A dog">', '<img src="a.jpg" alt="A cat">'),
        ("p.html", "<IMG ALT = 'dog'\n  SRC=a.jpg?v=2 />", "<IMG ALT = 'cat'\n  SRC=a.jpg?v=2 />"),
        ("p.html", "<img alt=dog src=/a.jpg>", '<img alt="cat" src=/a.jpg>'),
        ("p.html", '<img src="a.jpg"/>', '<img src="a.jpg" alt="New"/>'),
        ("p.html", "<img src=a.jpg>", '<img src=a.jpg alt="New">'),
        ("p.html", '<img title="alt=dog >" src="a.jpg">', '<img title="alt=dog >" src="a.jpg" alt="New">'),
        (
            "p.html",
            '<img data-alt="dog" alt="dog" src="%61.jpg">',
            '<img data-alt="dog" alt="cat" src="%61.jpg">',
        ),
        (
            "p.html",
            '<img src="data:," data-src="a.jpg" alt="dog">',
            '<img src="data:," data-src="a.jpg" alt="cat">',
        ),
        (
            "p.html",
            '<img srcset="a.jpg 1x, b.jpg 2x" alt="dog">',
            '<img srcset="a.jpg 1x, b.jpg 2x" alt="cat">',
        ),
        ("p.md", '![A dog](a.jpg "dog")', '![A cat](a.jpg "dog")'),
        ("p.md", "![](a.jpg)", "![New](a.jpg)"),
        ("p.md", "[![dog](<a.jpg>)](dog.html)", "[![cat](<a.jpg>)](dog.html)"),
        ("p.md", r"![\[dog\]](a.jpg)", r"![\[cat\]](a.jpg)"),
        ("p.md", "> - ![A\n>   dog](a.jpg)", "> - ![A cat](a.jpg)"),
        ("p.md", "![dog][1]\n\n[1]: a.jpg", "![cat][1]\n\n[1]: a.jpg"),
        ("p.md", "![dog]\n\n[dog]: a.jpg", "![cat][dog]\n\n[dog]: a.jpg"),
        ("p.md", "![dog][]\n\n[dog]: a.jpg", "![cat][dog]\n\n[dog]: a.jpg"),
        ("p.md", "![dog|300](a.jpg)", "![cat|300](a.jpg)"),
        ("p.md", "| ![dog](a.jpg) |\n|---|", "| ![cat](a.jpg) |\n|---|"),
        ("p.md", '<img src="a.jpg"\n alt="dog">', '<img src="a.jpg"\n alt="cat">'),
        ("p.md", '> é <img src="a.jpg"\n> alt="dog">', '> é <img src="a.jpg"\n> alt="cat">'),
        ("p.md", '> <p><img src="a.jpg"\n> alt="dog"></p>', '> <p><img src="a.jpg"\n> alt="cat"></p>'),
        *(
            (name, markup, markup.replace("dog", "cat"))
            for name, markup in (
                ("p.md", "![dog]({{ site.baseurl }}/a.jpg)"),
                ("p.md", "![dog]({{site.url}}{{ site.baseurl }}/a.jpg 'title')"),
                ("p.md", "![dog]({{ '/a.jpg' | relative_url }}){: .wide}"),
                ("p.md", '![dog][1]\n\n[1]: {{ "a.jpg" | prepend: site.baseurl }}'),
                ("p.md", "![dog]({{ site.baseurl }}{% link a.jpg %})"),
                ("p.html", '<img src="{{ "/a.jpg" | absolute_url }}" alt="dog">'),
                ("p.md", '{{< figure src="a.jpg" alt="dog" caption="Monday" >}}'),
                ("p.md", '{{<figure\n    alt="dog"\n    src=`/a.jpg` width=300\n>}}'),
                ("p.md", '{{% picture src="a.jpg" alt="dog" %}}'),
                ("p.mdx", '<img src="a.jpg" width={300} alt="dog" />'),
            )
        ),
        ("p.md", '{{< figure src="a.jpg" >}}', '{{< figure src="a.jpg" alt="New" >}}'),
        ("p.md", r'{{< figure src="a.jpg" alt="\"dog\"" >}}', '{{< figure src="a.jpg" alt=`"cat"` >}}'),
    ],
)
def test_the_alt_text_changes_and_no_other_byte(tree, mend, name, before, after, dress):
    page = "Café dog\n\n{}\n\n犬 dog\n"
    folder = tree("a.jpg", {name: dress(page.format(before))})
    (row,) = read_captions(folder).rows
    assert (row.image, row.where, row.extra["line"]) == (folder / "a.jpg", f"{folder / name}:3", 3)
    assert f"{name}:3: " in mend(folder, dog_to_cat, dry_run=True).summary()
    assert mend(folder, dog_to_cat).problems == []
    assert (folder / name).read_bytes() == dress(page.format(after)).encode()
    undo(folder)
    assert (folder / name).read_bytes() == dress(page.format(before)).encode()


def test_what_is_no_local_image_with_a_caption_is_left_and_counted(tree):
    html = """<img src=a.jpg alt=""><img src=a.jpg alt><img src=a.jpg role=presentation>
    <img src="https://example.invalid/a.jpg"><img src=//example.invalid/a.jpg alt=x>
    <img src=a.jpg alt="{{ title }}"><img src=a.jpg :alt="title"><img src=a.jpg {% alt %}><img src=a.psd>
    <!-- <img src=a.jpg> --><script>"<img src=a.jpg>"</script><textarea><img src=a.jpg></textarea>"""
    markdown = "---\nx: ![a](a.jpg)\n---\n`![a](a.jpg)` \\![a](a.jpg)\n\n    ![a](a.jpg)\n\n"
    markdown += (
        "```\n<img src=a.jpg>\n```\n<!--\n\n![a](a.jpg) <img src=a.jpg>\n-->\n![a](http://example.invalid/a)"
    )
    dataset = read_captions(tree("a.jpg", {"p.html": html, "q.md": markdown}), ReadOptions(format="pages"))
    assert (dataset.rows, dataset.problems) == ([], [])
    assert "3 decorative, 3 remote (never fetched), 3 filled in by a template" in dataset.notes[0]
    assert "not read" in dataset.notes[1] and "p.html:3" in dataset.notes[1]


@pytest.mark.parametrize(
    ("markup", "reason"),
    [
        ("![bg left](a.jpg)", "layout"),
        ("![w:200 A dog](a.jpg)", "layout"),
        ("![sepia blur](a.jpg)", "layout"),
        ('<img src="a.jpg" alt={title} />', "template"),
        ('<div><img src="a.jpg" alt={"A " + pet} /></div>', "template"),
        ('<img src="a.jpg" alt="A {pet}" />', "template"),
        ('<div><img src="a.jpg" {...props} /></div>', "template"),
        ('<div><img src="a.jpg" onLoad={() => go()} alt="A dog" /></div>', "template"),
        ("![{{ site.url }}](a.jpg)", "template"),
        ('{{< figure src="a.jpg" caption="A dog" >}}', "caption"),
        ('{{< figure src="a.jpg" alt="" >}}', "decorative"),
        ("![A dog]({{ page.image | relative_url }})", "could not be followed"),
        ("![A dog](/img/{{ page.slug }}/a.jpg)", "could not be followed"),
        ("![A dog]({{ site.cdn }}/a.jpg)", "could not be followed"),
        ('<img src={photo} alt="A dog" />', "could not be followed"),
    ],
)
def test_what_only_looks_like_alt_text_stays(tree, mend, markup, reason):
    page = markup + '\n\n`{{< figure src="a.jpg" >}}`\n\n```\n{{< figure src="a.jpg" >}}\n```\n![dog](b.jpg)'
    folder = tree("a.jpg", "b.jpg", {"p.md": page})
    assert reason in read_captions(folder).notes[0]
    mend(folder, dog_to_cat)
    assert (folder / "p.md").read_text() == page.replace("![dog](b", "![cat](b")


def test_slides_with_only_backgrounds_are_pages(tree):
    dataset = read_captions(tree("a.jpg", {"talk.md": "![bg](a.jpg)"}))
    assert (dataset.format, dataset.rows) == ("markdown", [])


def test_hugo_s_images_are_found_in_bundles_and_assets(tree):
    images = ["content/post/one/a.jpg", "content/post/two/b.jpg", "assets/img/c.jpg"]
    figures = [f'{{{{< figure src="{name}" >}}}}' for name in ("a.jpg", "b.jpg", "img/c.jpg")]
    folder = tree(
        *images, {"content/post/one/index.md": figures[0], "content/post/two.md": "".join(figures[1:])}
    )
    assert [row.image for row in read_captions(folder).rows] == [folder / image for image in images]


@pytest.mark.parametrize(
    ("head", "encoding", "alt"),
    [
        ('<meta charset="latin1">', "cp1252", "“dog”"),
        ("<meta charset=us-ascii>", "cp1252", "é dog"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=x-sjis">', "cp932", "① dog"),
        ('<meta charset="ks_c_5601-1987">', "cp949", "똠 dog"),
        ('<meta charset="utf-16">', "utf-8", "é dog"),
        ('<meta charset="utf-7">', "utf-8", "+é dog"),
        ('<!-- <meta charset="koi8-r"> --><meta charset="utf-8">', "utf-8", "é dog"),
        ('<meta name="description" content="On charset=koi8-r">', "utf-8", "é dog"),
    ],
)
def test_a_page_s_encoding_is_the_one_that_browsers_take(tree, mend, head, encoding, alt):
    folder = tree("a.jpg", {"p.html": f'{head}<img src=a.jpg alt="{alt}">'.encode(encoding)})
    assert read_captions(folder).rows[0].caption == alt
    mend(folder, dog_to_cat)
    assert elements((folder / "p.html").read_text(encoding))[-1][1]["alt"] == dog_to_cat(alt)


PIECES = [*"a é犬\"'<>&\\[]()*_`!|{}$~#\n", "&amp;", "-->", "</p>", "{{", "<?"]


@settings(
    max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip))
def test_any_caption_stays_text(tree, mend, caption):
    tags = "<img src=a.jpg alt='x'> <img src=a.jpg>"
    folder = tree("a.jpg", {"p.html": tags, "q.md": f"| ![x](a.jpg) {tags} |\n|-|"})
    assert mend(folder, lambda _: caption).problems == []
    expected = " ".join(caption.split())
    assert [" ".join(found["alt"].split()) for _, found in elements((folder / "p.html").read_text())] == [
        expected
    ] * 2
    header = MarkdownIt("js-default", {"html": True}).parse((folder / "q.md").read_text())[4].children
    image, *others = (token for token in header if token.type != "text")
    assert " ".join("".join(token.content for token in image.children).split()) == expected
    assert [" ".join(elements(tag.content)[0][1]["alt"].split()) for tag in others] == [expected] * 2


def test_a_page_keeps_its_encoding_or_is_named(tree, mend):
    page = '<meta charset="windows-1252">é<img src=a.jpg alt="café dog">'
    folder = tree("a.jpg", {"p.html": page.encode("cp1252"), "q.html": page[29:].encode("cp1252")})
    assert "q.html: it is not UTF-8" in read_captions(folder).problems[0]
    mend(folder, lambda caption: caption.replace("dog", "犬"))
    assert (folder / "p.html").read_bytes() == page.replace("dog", "&#29356;").encode("cp1252")


def test_images_are_found_as_a_site_serves_them(tree):
    page = "![a](../img/a.jpg) ![b](/img/a.jpg) ![c](/b%20c.jpg#x) ![d](a.jpg)"
    folder = tree(
        "img/a.jpg", "static/b c.jpg", {"blog/p.md": page, "q.html": "<base href=img/><img src=a.jpg>"}
    )
    a, b = folder / "img/a.jpg", folder / "static/b c.jpg"
    assert [row.image for row in read_captions(folder).rows] == [a, a, b, None, a]
    assert [row.image for row in read_captions(folder / "blog/p.md").rows] == [a, a, b, None]


def test_a_collection_with_a_readme_or_a_gallery_is_no_site(tree):
    folder = tree("a.jpg", "b.jpg", "c.jpg", {"README.md": "![A sample](a.jpg)"})
    dataset = read_captions(folder)
    assert (dataset.format, len(dataset.rows), "--format pages" in dataset.notes[0]) == ("images", 3, True)
    tree(
        {
            "index.html": "<img src=a.jpg><img src=b.jpg>",
            "tokens.json": "{}",
            "node_modules/x.md": "![](x.png)",
        }
    )
    assert [row.file_name for row in read_captions(folder).rows] == ["a.jpg", "a.jpg", "b.jpg"]
    assert read_captions(tree({"a.txt": "Mine."})).format == "txt"
    with pytest.raises(CapmendError, match="no markdown files"):
        read_captions(folder, ReadOptions(format="markdown", exclude=("readme.md",)))
