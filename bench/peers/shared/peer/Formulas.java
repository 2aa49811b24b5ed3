package peer;

/** What both peers work out as wasmill's functions do. */
final class Formulas {
    private static final double B = 17.62;
    private static final double C = 243.12;
    private static final double EARTH_RADIUS_IN_KM = 6371;

    private Formulas() {}

    /** The rule of examples/sensors: what is wrong with a reading, or null. */
    static String anomaly(double temperature, double humidity) {
        if (!(temperature >= -40 && temperature <= 60 && humidity >= 1 && humidity <= 100)) {
            return "faulty sensor";
        }
        double gamma = Math.log(humidity / 100) + B * temperature / (C + temperature);
        return temperature - C * gamma / (B - gamma) < 1 ? "condensation" : null;
    }

    static double kilometres(double lat1, double lon1, double lat2, double lon2) {
        double narrowing = Math.cos(Math.toRadians(lat1)) * Math.cos(Math.toRadians(lat2));
        double h = haversine(lat2 - lat1) + narrowing * haversine(lon2 - lon1);
        return 2 * Math.asin(Math.sqrt(h)) * EARTH_RADIUS_IN_KM;
    }

    private static double haversine(double degrees) {
        double sine = Math.sin(Math.toRadians(degrees) / 2);
        return sine * sine;
    }
}
