"""The same few support tickets in several languages, written by a language model."""

TICKETS = {
    "en": [
        "My card has not arrived yet.",
        "I was charged twice for the same order.",
        "How do I change my password?",
        "The app crashes whenever I open the settings.",
        "Please cancel my subscription at the end of the month.",
        "Where can I download last year's invoices?",
    ],
    "de": [
        "Meine Karte ist noch nicht angekommen.",
        "Mir wurde dieselbe Bestellung zweimal berechnet.",
        "Wie ändere ich mein Passwort?",
        "Die App stürzt ab, sobald ich die Einstellungen öffne.",
        "Bitte kündigen Sie mein Abo zum Monatsende.",
        "Wo kann ich die Rechnungen vom letzten Jahr herunterladen?",
    ],
    "es": [
        "Mi tarjeta todavía no ha llegado.",
        "Me han cobrado dos veces el mismo pedido.",
        "¿Cómo cambio mi contraseña?",
        "La aplicación se cierra cuando abro los ajustes.",
        "Por favor, cancelen mi suscripción a fin de mes.",
        "¿Dónde puedo descargar las facturas del año pasado?",
    ],
    "fr": [
        "Ma carte n'est toujours pas arrivée.",
        "On m'a facturé deux fois la même commande.",
        "Comment changer mon mot de passe ?",
        "L'application plante dès que j'ouvre les réglages.",
        "Merci de résilier mon abonnement à la fin du mois.",
        "Où puis-je télécharger les factures de l'année dernière ?",
    ],
    "fi": [
        "Korttini ei ole vieläkään saapunut.",
        "Minua veloitettiin samasta tilauksesta kahdesti.",
        "Miten vaihdan salasanani?",
        "Sovellus kaatuu aina, kun avaan asetukset.",
    ],
    "ru": [
        "Моя карта до сих пор не пришла.",
        "С меня дважды списали деньги за один заказ.",
        "Как поменять пароль?",
    ],
    "zh": ["我的卡还没有寄到。", "同一个订单扣了我两次钱。", "怎么修改密码？"],
    "ko": ["카드가 아직 도착하지 않았어요.", "같은 주문이 두 번 결제되었습니다."],
    "th": ["บัตรของฉันยังมาไม่ถึง", "จะเปลี่ยนรหัสผ่านได้อย่างไร"],
}
