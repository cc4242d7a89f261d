"""A small Qt checkout to record. It has one bug: a coupon does not lower the total."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QApplication,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QSlider,
    QVBoxLayout,
    QWidget,
)

PRODUCTS = (
    ("Ethiopia Guji", "Peach and jasmine", 18, "#f59e6b"),
    ("Colombia Huila", "Caramel and red apple", 16, "#7cc4a0"),
    ("Sumatra Gayo", "Cedar and dark chocolate", 17, "#8f9df0"),
)
STYLE = """
* { font-family: "DejaVu Sans"; font-size: 17px; color: #1d2130; }
#shop { background: #f3f1ec; }
#card { background: white; border-radius: 14px; }
#title { font-size: 30px; font-weight: bold; }
#name { font-size: 19px; font-weight: bold; }
#soft { color: #6d7385; font-size: 15px; }
#total { font-size: 36px; font-weight: bold; }
#status { color: #177f48; }
QLineEdit { border: 2px solid #dfe1e8; border-radius: 10px; padding: 10px; }
QLineEdit:focus { border-color: #3d5afe; }
QPushButton { background: #eceeff; color: #2b40c8; border: 0; border-radius: 10px; padding: 12px 22px; }
QPushButton { font-weight: bold; outline: 0; }
#pay { background: #3d5afe; color: white; }
QSlider { min-height: 26px; }
QSlider::groove { height: 6px; background: #dfe1e8; border-radius: 3px; }
QSlider::sub-page { background: #3d5afe; border-radius: 3px; }
QSlider::handle { width: 22px; margin: -8px 0; background: #3d5afe; border-radius: 11px; }
"""


class Shop(QWidget):
    def __init__(self):
        super().__init__(objectName="shop", styleSheet=STYLE, windowTitle="Roastery")
        self.setGeometry(QApplication.primaryScreen().geometry())
        self.prices = []
        self.add_buttons = []
        columns = QHBoxLayout(self, spacing=24)
        columns.setContentsMargins(36, 32, 36, 72)
        product_list = QVBoxLayout(spacing=14)
        product_list.addWidget(QLabel("Roastery", objectName="title"))
        for product in PRODUCTS:
            product_list.addWidget(self._build_product_card(*product), 1)
        columns.addLayout(product_list, 3)
        columns.addWidget(self._build_checkout_card(), 2)
        self._update_totals()

    def _build_product_card(self, name, notes, price, color):
        card = QFrame(objectName="card")
        row = QHBoxLayout(card, spacing=18)
        row.setContentsMargins(20, 12, 20, 12)
        icon = QLabel(styleSheet=f"background: {color}; border-radius: 16px")
        icon.setFixedSize(64, 64)
        description = QLabel(
            f"<b>{name}</b><br><span style='color:#6d7385; font-size:15px'>{notes}</span>"
        )
        add_button = QPushButton(f"Add  ${price}", clicked=lambda: self._add_to_order(price))
        self.add_buttons.append(add_button)
        for widget in (icon, description, add_button):
            row.addWidget(widget, widget is description)
        return card

    def _build_checkout_card(self):
        card = QFrame(objectName="card")
        self.bags, self.tip_label = QLabel(objectName="soft"), QLabel(objectName="soft")
        self.total, self.status = QLabel(objectName="total"), QLabel(objectName="status")
        self.coupon = QLineEdit(placeholderText="Coupon code", returnPressed=self._apply_coupon)
        self.tip = QSlider(Qt.Horizontal, maximum=5, valueChanged=self._update_totals)
        self.pay = QPushButton("Pay", objectName="pay", clicked=self._start_payment)
        column = QVBoxLayout(card, spacing=12)
        column.setContentsMargins(26, 24, 26, 24)
        for widget in (
            QLabel("Your order", objectName="name"),
            self.bags,
            self.total,
            self.coupon,
            self.tip_label,
            self.tip,
            self.status,
        ):
            column.addWidget(widget)
        column.addStretch()
        column.addWidget(self.pay)
        return card

    def _add_to_order(self, price):
        self.prices.append(price)
        self._update_totals()

    def _update_totals(self):
        self.bags.setText(f"Bags: {len(self.prices)}")
        self.tip_label.setText(f"Tip for the roaster: ${self.tip.value()}")
        self.total.setText(f"${sum(self.prices) + self.tip.value()}.00")

    def _apply_coupon(self):
        self.status.setText("Checking the coupon…")
        QTimer.singleShot(4000, lambda: self.status.setText("Coupon applied: 50% off"))

    def _start_payment(self):
        self.status.setText("Waiting for the bank…")
        QTimer.singleShot(7000, lambda: self.status.setText("Paid. Thank you!"))
