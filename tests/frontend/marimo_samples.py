"""Notebooks as marimo saves them."""

import textwrap

from tests.frontend.samples import HEAD, LOOP, WITH

NAMES = "model, plan, profile, save, torch"


def cell(code, uses="", defines="", decorator="@app.cell"):
    returned = f" ({defines},)" if defines else ""
    return f"{decorator}\ndef _({uses}):\n{textwrap.indent(code.strip(), '    ')}\n    return{returned}\n\n\n"


def marimo(*cells):
    opening = 'import marimo\n\napp = marimo.App(width="medium")\n\n\n'
    return opening + "".join(cells) + 'if __name__ == "__main__":\n    app.run()'


SET_UP = cell(HEAD, defines=NAMES)
BAD = cell(WITH + LOOP, NAMES.replace(" ", "\n    "), decorator="@app.cell(hide_code=True)")
GOOD = BAD.replace("    return", "            prof.step()\n    return")
