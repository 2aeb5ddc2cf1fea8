// Parses a Chrome trace with simdjson On-Demand: takes each event's name and times, keeps nothing.
#include <cstdio>
#include <simdjson.h>

int main(int count, char **arguments)
{
    if (count != 2) {
        return 2;
    }
    simdjson::padded_string text = simdjson::padded_string::load(arguments[1]);
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document trace = parser.iterate(text);
    double sum = 0;
    for (simdjson::ondemand::object event : trace["traceEvents"]) {
        for (simdjson::ondemand::field field : event) {
            if (field.key() == "name") {
                sum += std::string_view(field.value()).size();
            } else if (field.key() == "ts" || field.key() == "dur") {
                sum += double(field.value());
            }
        }
    }
    std::printf("%g\n", sum);
}
