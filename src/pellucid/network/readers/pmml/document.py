"""An XML document within the limits. It may declare no entity, so nothing in it expands or leads to another file."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from pellucid.errors import PellucidError
from pellucid.network.readers import limits


def parsed(content: bytes) -> Element:
    """Tags are left without their namespace, which differs in each version."""
    parser, tree = expat.ParserCreate(namespace_separator="}"), TreeBuilder()
    elements, path = limits.ReadingBudget(limits.ELEMENTS), list[str]()

    def start(tag: str, attributes: dict[str, str]) -> None:
        elements.spend()
        path.append(tag.rpartition("}")[2])
        limits.NESTING.check(len(path))
        tree.start(path[-1], attributes)

    def doctype(name: str, system: object, public: object, has_declarations: bool) -> None:
        if has_declarations:
            raise PellucidError(
                "The XML file declares entities or defaults of its own, which can expand without limit and which "
                "PMML does not need. Remove its DOCTYPE."
            )

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: tree.end(path.pop())
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = tree.data, doctype
    parser.Parse(content, True)
    return tree.close()
