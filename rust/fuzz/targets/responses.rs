#![no_main]

toolwire_fuzz::json_target!(|body| toolwire_fuzz::stream::check("responses", body));
