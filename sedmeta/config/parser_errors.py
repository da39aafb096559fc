"""The option parser's errors, cut down to what helps."""

import re


def essence(message: str) -> str:
    """The option and the reason, without the parser's account of each type that it tried."""
    noise = (
        r"Parser key|Problem with given|Errors|Subtypes|Given value|Does not validate|.*NoneType'>$"
    )
    lines = (line.strip(" -") for line in message.splitlines())
    reasons = " ".join(dict.fromkeys(line for line in lines if not re.match(noise, line)))
    option = ".".join(re.findall(r'Parser key "(.+?)"', message)).replace(".init_args", "")
    reasons = re.sub(r"<class '(.+?)'>|typing\.Literal", r"\1", reasons).replace(
        "Expected a ", "Expected "
    )
    return f"{option}: {reasons}" if option else reasons
