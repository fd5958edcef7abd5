"""Just enough of a tokenizer to tell comments and brackets from the inside of strings.

Python's own cannot do this job: it stops at magics, at half-typed code and at syntax newer than itself.
"""

import re

STRING = (
    r'"""[^\\"]*(?:(?:\\.|"(?!""))[^\\"]*)*(?:""")?'
    r"|'''[^\\']*(?:(?:\\.|'(?!''))[^\\']*)*(?:''')?"
    r'|"[^\\"\r\n]*(?:\\(?:\r\n|.)[^\\"\r\n]*)*"?'
    r"|'[^\\'\r\n]*(?:\\(?:\r\n|.)[^\\'\r\n]*)*'?"
)
"""Without its prefix. One that is never closed ends with its line, or with the text. It needs `re.DOTALL`."""

TOKEN = re.compile(
    rf"(?P<comment>#[^\r\n]*)|{STRING}|\\(?:\r\n|.)|(?P<open>[(\[{{])|(?P<close>[)\]}}])|(?P<end>\r\n|\r|\n)", re.DOTALL
)
