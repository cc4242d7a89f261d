"""Shows the rows of `layout.json` in Tk, writes their boxes to `boxes.json`, and scrolls."""

import json
import tkinter
import tkinter.font
from pathlib import Path

layout = json.loads(Path("layout.json").read_text())
root = tkinter.Tk()
root.geometry("{}x{}+0+0".format(*layout["window_size"]))
width, height = layout["window_size"][0], layout["document_height"]
canvas = tkinter.Canvas(root, highlightthickness=0, scrollregion=(0, 0, width, height))
canvas.pack(fill="both", expand=True)
document = tkinter.Frame(canvas, width=width, height=height)
canvas.create_window(0, 0, window=document, anchor="nw")
fonts, boxes = [], []
for row in layout["rows"]:
    font = tkinter.font.Font(family=row["font"], size=-row["font_size"])
    fonts.append(font)
    style = {"font": font, "fg": row["color"], "bg": row["background"], "highlightthickness": 0}
    tkinter.Frame(document, bg=row["background"]).place(
        y=row["y"], width=width, height=row["height"]
    )
    text, line_height = row["prefix"] + row["text"] + row["suffix"], font.metrics("linespace")
    if row["is_field"]:
        widget = tkinter.Entry(document, width=70, bd=1, **style)
        widget.insert(0, text)
        inset = widget.bbox(0)[0]
    else:
        widget, inset = tkinter.Label(document, text=text, bd=0, padx=0, pady=0, **style), 0
    widget.place(x=layout["left"], y=row["y"] + 2)
    top = row["y"] + 2 + (widget.winfo_reqheight() - line_height) // 2
    left = layout["left"] + inset + font.measure(row["prefix"])
    boxes.append((left, top, font.measure(row["text"]), line_height))
ruler = tkinter.PhotoImage(file="ruler.png")
tkinter.Label(document, image=ruler, bd=0, padx=0, pady=0).place(x=0, y=0)
Path("boxes.json").write_text(json.dumps(boxes))


def scroll_to_next_offset():
    if not layout["scroll_steps"]:
        root.destroy()
        return
    offset, delay_ms = layout["scroll_steps"].pop(0)
    canvas.yview_moveto(offset / height)
    root.update_idletasks()
    root.after(delay_ms, scroll_to_next_offset)


root.update()
scroll_to_next_offset()
root.mainloop()
