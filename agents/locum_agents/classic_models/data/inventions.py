"""The words from which the generator makes a company."""

OFFICES = (
    ("Chicago", "USA", "NA", "+1 312 555 0140"),
    ("Seattle", "USA", "NA", "+1 206 555 0171"),
    ("Lyon", "France", "EMEA", "+33 4 65 71 20 10"),
    ("Leeds", "UK", "EMEA", "+44 113 496 0100"),
    ("Hamburg", "Germany", "EMEA", "+49 40 66969 100"),
    ("Osaka", "Japan", "APAC", "+81 6 5555 0100"),
    ("Perth", "Australia", "APAC", "+61 8 5550 0100"),
)

FIRST_NAMES = (
    "Ada", "Bruno", "Carmen", "Dev", "Elin", "Farid", "Greta", "Hugo", "Imani", "Jonas", "Keiko", "Luca",
    "Maeve", "Nils", "Oona", "Pavel", "Rosa", "Sven", "Tariq", "Uma", "Wen", "Yara", "Zeno",
)  # fmt: skip
LAST_NAMES = (
    "Abara", "Brandt", "Castell", "Dufour", "Eklund", "Ferro", "Garrow", "Hale", "Ishida", "Janssen", "Kovac",
    "Lindqvist", "Moreau", "Novak", "Okafor", "Pereira", "Quill", "Rasmus", "Sato", "Thorne", "Varga", "Whitlock",
)  # fmt: skip
STREETS = ("Harbour Road", "Mill Lane", "Station Street", "Linden Avenue", "Foundry Way", "Market Square")

SHOP_NAMES = (
    "Alder", "Amberley", "Aurora", "Bellwether", "Bijou", "Bluebird", "Brightwater", "Château", "Cobalt",
    "Copperfield", "Crescent", "Dovetail", "Éclair", "Evergreen", "Fjordland", "Foxglove", "Gaslight", "Gull Rock",
    "Halcyon", "Hearthstone", "Ironbridge", "Juniper", "Kestrel", "Königsweg", "Lantern", "Larkspur", "Magpie",
    "Meridian", "Montaña", "Northgate", "Oakhollow", "Pembrook", "Pinwheel", "Quayside", "Redwing", "Saffron",
    "São Bento", "Silverline", "Tamarack", "Thistle", "Umber", "Vesper", "Wexford", "Yarrow", "Zephyr",
)  # fmt: skip
SHOP_KINDS = (
    "Hobbies", "Toys", "Miniatures", "Gifts", "Diecast", "Collectibles", "Emporium", "Souvenirs", "Trading", "Imports",
)  # fmt: skip
LEGAL_FORMS = ("", "", " Inc.", " Ltd.", " & Co.", " GmbH", ", Inc.")

VENDORS = ("Tinplate Works", "Castwell Diecast", "Fine Scale Foundry", "Keel & Rudder", "Brass Lamp Models")
FINISHES = ("Racing Green", "Ivory", "Midnight Blue", "Crimson", "Silver", "Black", "Weathered", "Anniversary")

PRODUCT_LINES = {
    "Classic Cars": (
        (1950, 1975),
        (
            "Jaguar E-Type", "Ford Mustang Fastback", "Porsche 911 Targa", "Citroën DS", "Ferrari Dino", "Fiat 500",
            "Volvo Amazon", "Austin-Healey Sprite", "Lotus Elan", "Datsun 240Z", "Pontiac Firebird", "Saab 96",
            "Maserati Ghibli", "Lancia Fulvia",
        ),
    ),
    "Vintage Cars": (
        (1908, 1938),
        ("Bugatti Royale", "Bentley Blower", "Packard Phaeton", "Stutz Bearcat", "Morris Cowley", "Hudson Tourer"),
    ),
    "Motorcycles": (
        (1945, 1985),
        ("Norton Commando", "Triumph Bonneville", "Indian Chief", "Ducati Scrambler", "Lambretta Scooter"),
    ),
    "Planes": ((1925, 1960), ("Tiger Moth Biplane", "Douglas Dakota", "Catalina Flying Boat", "Piper Cub")),
    "Ships": ((1850, 1935), ("Tea Clipper", "Harbour Tug", "Paddle Steamer", "Herring Drifter")),
    "Trains": ((1890, 1955), ("Pacific Locomotive", "Pullman Carriage", "Alpine Railcar")),
    "Trucks and Buses": ((1935, 1970), ("Routemaster Bus", "Bedford Fire Engine", "Mack Tanker", "Milk Float")),
}  # fmt: skip
"""Each line's years, and its subjects."""

NOTES = {
    "Cancelled": ("The customer ordered twice by mistake.", "The shop has closed its model department."),
    "On Hold": ("Over the credit limit. Hold until a payment arrives.",),
    "Disputed": ("Two cartons arrived crushed. The carrier has been told.", "The customer says the paint is wrong."),
    "Resolved": ("Damaged pieces were replaced, and the customer is content.",),
    "Late": ("The carrier missed the pick-up.", "Held at customs for missing papers."),
}
