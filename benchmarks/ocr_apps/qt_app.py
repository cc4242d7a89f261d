"""Shows the rows of `layout.json` in Qt, writes their boxes to `boxes.json`, and scrolls."""

import json
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QFont, QFontMetrics, QPixmap
from PySide6.QtWidgets import QApplication, QFrame, QLabel, QLineEdit, QScrollArea, QWidget

layout = json.loads(Path("layout.json").read_text())
app = QApplication([])
width = layout["window_size"][0]
document = QWidget()
document.resize(width, layout["document_height"])
boxes = []
for row in layout["rows"]:
    font = QFont(row["font"])
    font.setPixelSize(row["font_size"])
    metrics = QFontMetrics(font)
    panel = QFrame(document)
    panel.setGeometry(0, row["y"], width, row["height"])
    panel.setStyleSheet(f"color: {row['color']}; background: {row['background']}")
    text = row["prefix"] + row["text"] + row["suffix"]
    widget = QLineEdit(text, panel) if row["is_field"] else QLabel(text, panel)
    widget.setFont(font)
    widget.setGeometry(layout["left"], 0, width - 100, row["height"])
    # A field has a frame of 1 pixel and a margin of 2.
    left = layout["left"] + 3 * row["is_field"] + metrics.horizontalAdvance(row["prefix"])
    top = row["y"] + (row["height"] - metrics.height()) // 2
    boxes.append((left, top, metrics.horizontalAdvance(row["text"]), metrics.height()))
    if not row["is_field"]:
        widget.setTextFormat(Qt.TextFormat.PlainText)
QLabel(document).setPixmap(QPixmap("ruler.png"))
Path("boxes.json").write_text(json.dumps(boxes))
window = QScrollArea()
window.setFrameShape(QFrame.Shape.NoFrame)
window.setWidget(document)
window.setGeometry(0, 0, *layout["window_size"])
window.show()


def scroll_to_next_offset():
    if not layout["scroll_steps"]:
        app.quit()
        return
    offset, delay_ms = layout["scroll_steps"].pop(0)
    window.verticalScrollBar().setValue(offset)
    QTimer.singleShot(delay_ms, scroll_to_next_offset)


QTimer.singleShot(0, scroll_to_next_offset)
app.exec()
