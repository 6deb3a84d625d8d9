"""A bar chart of fills a second, as SVG."""

_LEFT, _LONGEST, _ROW = 130, 440, 30


def bar_chart(rates):
    ordered = sorted(rates.items(), key=lambda item: -item[1])
    shapes = []
    for row, (name, rate) in enumerate(ordered):
        top, length = 40 + row * _ROW, round(_LONGEST * rate / ordered[0][1])
        colour = "#2563c9" if name.startswith("fillgate") else "#9aa2b1"
        shapes += [
            f'<text x="{_LEFT - 8}" y="{top + 15}" text-anchor="end">{name}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{length}" height="20" fill="{colour}"/>',
            f'<text x="{_LEFT + length + 6}" y="{top + 15}">{round(rate, -2):,.0f}</text>',
        ]
    size = f'width="650" height="{50 + len(rates) * _ROW}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14">',
        f'<rect {size} fill="white"/>',
        '<text x="12" y="24" font-weight="bold">Fills a second, in one process</text>',
        *shapes,
        "</svg>\n",
    ]
    return "\n".join(lines)
