from differential import Family

ORDER = "[ASC|DESC] [COUNT count [ANY]]"
DETAILS = "[WITHCOORD] [WITHDIST] [WITHHASH]"
AREA = "(FROMMEMBER member|FROMLONLAT point) (BYRADIUS length unit|BYBOX length length unit)"
CIRCLE = "place_key point length unit"
# A city, both sides of the date line, the edge of the map, and the origin.
CENTRES = [(13.4, 52.5), (179.9, -17), (-179.9, -17), (20, 84), (0, 0)]


def point(g):
    longitude, latitude = g.choice(CENTRES)
    spread = g.choice([0.01, 1, 60])
    longitude = (longitude + g.uniform(-spread, spread) + 180) % 360 - 180
    latitude = 85 - abs(85 - latitude - g.uniform(-spread, spread))
    return [f"{longitude:.7f}", f"{latitude:.7f}"]


def crowd(g):
    return [word for _ in range(g.randrange(20, 140)) for word in (*point(g), g.randrange(300))]


FAMILY = Family(
    commands=[
        "GEOADD place_key {point member}",
        "GEOADD key [NX|XX] [CH] {point member}",
        ("GEOADD place_key crowd",),
        "(GEOPOS|GEOHASH) (key|place_key) [{member}]",
        "GEODIST (key|place_key) member member [unit]",
        f"GEOSEARCH place_key {AREA} {ORDER} {DETAILS}",
        f"GEOSEARCH place_key {AREA} {DETAILS}",
        f"GEOSEARCHSTORE key place_key {AREA} {ORDER} [STOREDIST]",
        f"(GEORADIUS|GEORADIUS_RO) {CIRCLE} {DETAILS} {ORDER}",
        f"GEORADIUS {CIRCLE} {ORDER} {{STORE key|STOREDIST key}}",
        f"(GEORADIUSBYMEMBER|GEORADIUSBYMEMBER_RO) place_key member length unit {DETAILS} {ORDER}",
        f"GEORADIUSBYMEMBER place_key member length unit {ORDER} (STORE|STOREDIST) key",
    ],
    terms={
        # These hold only places. Other scores crowd into one spot, and ties have no set order.
        "place_key": ["place:0", "place:1", "place:2"],
        "point": point,
        "crowd": crowd,
        "length": [0, "0.5", 3, 50, 200, 1000, 4000, 9000, 30000],
        "unit": ["m", "km", "KM", "km", "ft", "mi"],
    },
)
