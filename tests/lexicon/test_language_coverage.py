"""The lexicon recognizes scales and column names in each language, with no false matches in English."""

import re

import pytest

from kda_helpers.lexicon import keywords, scales
from kda_helpers.lexicon.normalization import strip_accents

SCALES = {
    "de": [
        "Stimme überhaupt nicht zu|Stimme nicht zu|Weder noch|Stimme zu|Stimme voll und ganz zu",
        (
            "Stimme gar nicht zu|Stimme nicht zu|Stimme eher nicht zu|Teils/teils|Stimme eher zu|"
            "Stimme zu|Stimme völlig zu"
        ),
        "Trifft nicht zu|Trifft eher nicht zu|Trifft eher zu|Trifft zu",
        "Trifft gar nicht zu|Trifft wenig zu|Trifft teilweise zu|Trifft ziemlich zu|Trifft voellig zu",
        ("Sehr unzufrieden|Eher unzufrieden|Weder zufrieden noch unzufrieden|Eher zufrieden|Sehr zufrieden"),
        "Unzufrieden|Weniger zufrieden|Zufrieden|Sehr zufrieden|Vollkommen zufrieden",
        "Ungenügend|Mangelhaft|Ausreichend|Befriedigend|Gut|Sehr gut",
        "Schlecht|Weniger gut|Gut|Sehr gut|Ausgezeichnet",
        "Nie|Selten|Gelegentlich|Oft|Immer",
        "Bestimmt nicht|Wahrscheinlich nicht|Vielleicht|Wahrscheinlich|Bestimmt",
        "Unwichtig|Weniger wichtig|Wichtig|Sehr wichtig",
        "Sehr schwierig|Schwierig|Neutral|Einfach|Sehr einfach",
        (
            "Viel schlechter als erwartet|Schlechter als erwartet|Wie erwartet|Besser als erwartet|"
            "Viel besser als erwartet"
        ),
        "Lehne stark ab|Lehne ab|Unentschieden|Stimme zu|Stimme stark zu",
        "Stimmt nicht|Stimmt wenig|Stimmt mittelmäßig|Stimmt ziemlich|Stimmt sehr",
        "Gar nicht|Kaum|Mittelmäßig|Ziemlich|Außerordentlich",
        "Schlecht|Ungenügend|Genügend|Gut|Sehr gut",
        "Auf keinen Fall|Eher nein|Eher ja|Auf jeden Fall",
        "Keinesfalls|Wahrscheinlich nicht|Vielleicht|Ziemlich wahrscheinlich|Ganz sicher",
        "Sehr schwer|Eher schwer|Eher leicht|Sehr leicht",
        (
            "Überhaupt nicht zufrieden|Nicht so zufrieden|Einigermaßen zufrieden|Sehr zufrieden|"
            "Äußerst zufrieden"
        ),
    ],
    "es": [
        (
            "Totalmente en desacuerdo|En desacuerdo|Ni de acuerdo ni en desacuerdo|De acuerdo|"
            "Totalmente de acuerdo"
        ),
        "Nada de acuerdo|Poco de acuerdo|Bastante de acuerdo|Muy de acuerdo",
        ("Muy insatisfecho/a|Insatisfecho/a|Ni satisfecho/a ni insatisfecho/a|Satisfecho/a|Muy satisfecho/a"),
        "Nada satisfecho|Poco satisfecho|Algo satisfecho|Muy satisfecho|Extremadamente satisfecho",
        "Muy mala|Mala|Regular|Buena|Muy buena",
        "Pésimo|Malo|Regular|Bueno|Excelente",
        "Nunca|Casi nunca|A veces|Casi siempre|Siempre",
        "Definitivamente no|Probablemente no|Tal vez|Probablemente sí|Definitivamente sí",
        "Sin importancia|De poca importancia|Moderadamente importante|Importante|Muy importante",
        "Muy difícil|Difícil|Ni fácil ni difícil|Fácil|Muy fácil",
        "Nada|Poco|Algo|Bastante|Mucho",
        (
            "Mucho peor de lo esperado|Peor de lo esperado|Igual a lo esperado|Mejor de lo esperado|"
            "Mucho mejor de lo esperado"
        ),
        "Muy poco probable|Poco probable|Neutral|Probable|Muy probable",
        "Seguro que no|Probablemente no|Probablemente sí|Seguro que sí",
        "Muy insatisfecha|Insatisfecha|Poco satisfecha|Satisfecha|Muy satisfecha",
        "Deficiente|Regular|Bueno|Muy bueno|Excelente",
        "Muy mal|Mal|Regular|Bien|Muy bien",
        (
            "Totalmente en desacuerdo|Bastante en desacuerdo|Algo en desacuerdo|Indiferente|"
            "Algo de acuerdo|Bastante de acuerdo|Totalmente de acuerdo"
        ),
        "No es importante|Poco importante|Algo importante|Muy importante",
    ],
    "fr": [
        "Pas du tout d'accord|Plutôt pas d'accord|Plutôt d'accord|Tout à fait d'accord",
        "Fortement en désaccord|En désaccord|Ni en accord ni en désaccord|En accord|Fortement en accord",
        (
            "Très insatisfait(e)|Plutôt insatisfait(e)|Ni satisfait(e) ni insatisfait(e)|"
            "Plutôt satisfait(e)|Très satisfait(e)"
        ),
        "Pas du tout satisfait·e|Peu satisfait·e|Assez satisfait·e|Très satisfait·e",
        "Très mauvais|Mauvais|Moyen|Bon|Très bon",
        "Médiocre|Passable|Bonne|Très bonne|Excellente",
        "Jamais|Rarement|Parfois|Souvent|Toujours",
        "Non, certainement pas|Non, probablement pas|Oui, probablement|Oui, certainement",
        "Non, pas du tout|Non, plutôt pas|Oui, plutôt|Oui, tout à fait",
        "Pas du tout important|Peu important|Important|Très important",
        "Très difficile|Assez difficile|Assez facile|Très facile",
        "Inférieur à mes attentes|Conforme à mes attentes|Supérieur à mes attentes",
        "Pas du tout d’accord|Pas d’accord|Ni d’accord, ni pas d’accord|D’accord|Tout à fait d’accord",
        "Pas du tout satisfait|Peu satisfait|Moyennement satisfait|Satisfait|Très satisfait",
        "Très peu probable|Peu probable|Assez probable|Très probable",
        "Pas du tout|Un peu|Moyennement|Beaucoup|Énormément",
        "Mauvaise|Médiocre|Bonne|Très bonne|Excellente",
        "Sans importance|Peu important|Assez important|Très important",
        "Très mécontent|Plutôt mécontent|Plutôt content|Très content",
        "Insuffisant|Passable|Assez bien|Bien|Très bien",
    ],
    "pt": [
        (
            "Discordo totalmente|Discordo parcialmente|Não concordo nem discordo|Concordo parcialmente|"
            "Concordo totalmente"
        ),
        "Discordo fortemente|Discordo|Indiferente|Concordo|Concordo fortemente",
        (
            "Muito insatisfeito(a)|Insatisfeito(a)|Nem satisfeito(a) nem insatisfeito(a)|Satisfeito(a)|"
            "Muito satisfeito(a)"
        ),
        "Nada satisfeito|Pouco satisfeito|Satisfeito|Muito satisfeito",
        "Péssimo|Ruim|Regular|Bom|Ótimo",
        "Muito mau|Mau|Razoável|Bom|Muito bom",
        "Mau|Insuficiente|Suficiente|Bom|Muito bom",
        "Nunca|Raramente|Às vezes|Frequentemente|Sempre",
        "Certamente não|Provavelmente não|Talvez|Provavelmente sim|Com certeza sim",
        "Nada importante|Pouco importante|Importante|Muito importante|Extremamente importante",
        "Muito difícil|Difícil|Neutro|Fácil|Muito fácil",
        "Abaixo das expectativas|Dentro das expectativas|Acima das expectativas",
        (
            "Discordo totalmente|Discordo em parte|Nem concordo, nem discordo|Concordo em parte|"
            "Concordo plenamente"
        ),
        "Muito improvável|Improvável|Neutro|Provável|Muito provável",
        "Muito ruim|Ruim|Regular|Boa|Muito boa",
        "Ruim|Regular|Bom|Ótimo|Excelente",
        "Nada|Muito pouco|Mais ou menos|Bastante|Extremamente",
        "Sem importância|Pouco importante|Razoavelmente importante|Importante|Muito importante",
    ],
    "it": [
        (
            "Fortemente in disaccordo|In disaccordo|Né d'accordo né in disaccordo|D'accordo|"
            "Fortemente d'accordo"
        ),
        "Per niente d'accordo|Poco d'accordo|Abbastanza d'accordo|Molto d'accordo|Del tutto d'accordo",
        "Molto insoddisfatto/a|Insoddisfatto/a|Neutrale|Soddisfatto/a|Molto soddisfatto/a",
        "Per nulla|Poco|Abbastanza|Molto|Moltissimo",
        "Decisamente no|Più no che sì|Più sì che no|Decisamente sì",
        "Pessimo|Scarso|Sufficiente|Buono|Ottimo",
        "Insufficiente|Sufficiente|Discreto|Buono|Ottimo|Eccellente",
        "Mai|Raramente|Qualche volta|Spesso|Sempre",
        "Sicuramente no|Probabilmente no|Forse|Probabilmente sì|Sicuramente sì",
        "Per niente importante|Poco importante|Importante|Molto importante",
        "Molto difficile|Difficile|Né facile né difficile|Facile|Molto facile",
        "Inferiore alle aspettative|In linea con le aspettative|Superiore alle aspettative",
        (
            "Completamente in disaccordo|Abbastanza in disaccordo|Incerto|Abbastanza d'accordo|"
            "Completamente d'accordo"
        ),
        "Per nulla soddisfatta|Poco soddisfatta|Soddisfatta|Molto soddisfatta",
        "Pessima|Scarsa|Discreta|Buona|Eccellente",
        "Molto male|Male|Né bene né male|Bene|Molto bene",
        "Assolutamente falso|Abbastanza falso|Abbastanza vero|Assolutamente vero",
        "Per niente|Un po'|Moderatamente|Molto|Estremamente",
    ],
    "nl": [
        "Helemaal mee oneens|Mee oneens|Neutraal|Mee eens|Helemaal mee eens",
        (
            "Helemaal niet akkoord|Eerder niet akkoord|Noch akkoord, noch niet akkoord|Eerder akkoord|"
            "Helemaal akkoord"
        ),
        "Zeer oneens|Oneens|Enigszins oneens|Niet eens, niet oneens|Enigszins eens|Eens|Zeer eens",
        "Zeer ontevreden|Ontevreden|Niet tevreden, niet ontevreden|Tevreden|Zeer tevreden",
        "Slecht|Matig|Goed|Zeer goed|Uitstekend",
        "Slecht|Onvoldoende|Voldoende|Ruim voldoende|Goed|Uitstekend",
        "Nooit|Zelden|Soms|Vaak|Altijd",
        "Zeker niet|Waarschijnlijk niet|Misschien|Waarschijnlijk wel|Zeker wel",
        "Zeer onwaarschijnlijk|Onwaarschijnlijk|Neutraal|Waarschijnlijk|Zeer waarschijnlijk",
        "Helemaal niet belangrijk|Niet zo belangrijk|Belangrijk|Heel belangrijk",
        "Heel moeilijk|Moeilijk|Makkelijk|Heel makkelijk",
        "Slechter dan verwacht|Zoals verwacht|Beter dan verwacht",
        "Volledig oneens|Eerder oneens|Noch eens, noch oneens|Eerder eens|Volledig eens",
        "Helemaal niet mee eens|Niet mee eens|Neutraal|Mee eens|Helemaal mee eens",
        "Zeer slecht|Slecht|Redelijk|Goed|Zeer goed",
        "Onvoldoende|Matig|Voldoende|Goed|Zeer goed",
        "Nooit|Soms|Meestal|Altijd",
        "Helemaal niet|Een beetje|Nogal|Heel erg",
        "Slecht|Matig|Redelijk|Goed|Uitstekend",
    ],
    "ja": [
        "全くそう思わない|あまりそう思わない|どちらともいえない|ややそう思う|非常にそう思う",
        "そう思わない|どちらかといえばそう思わない|どちらかといえばそう思う|そう思う",
        (
            "まったくあてはまらない|あてはまらない|あまりあてはまらない|どちらでもない|ややあてはまる|"
            "あてはまる|とてもよくあてはまる"
        ),
        "当てはまらない|あまり当てはまらない|やや当てはまる|当てはまる",
        "不満|やや不満|普通|やや満足|満足",
        "全く満足していない|あまり満足していない|どちらとも言えない|まあ満足している|大変満足している",
        "とても悪い|悪い|ふつう|良い|とても良い",
        "全くない|ほとんどない|ときどきある|よくある|いつもある",
        "利用したくない|あまり利用したくない|どちらともいえない|やや利用したい|ぜひ利用したい",
        "全く重要ではない|あまり重要ではない|やや重要である|非常に重要である",
        "とても難しい|やや難しい|普通|やや簡単|とても簡単",
        "期待を大きく下回った|期待を下回った|期待通り|期待を上回った|期待を大きく上回った",
        "非常に不満|不満|やや不満|どちらでもない|やや満足|満足|非常に満足",
        "全く同意しない|同意しない|どちらでもない|同意する|強く同意する",
        "全くそう思いません|そう思いません|そう思います|とてもそう思います",
        "勧めたくない|あまり勧めたくない|まあ勧めたい|ぜひ勧めたい",
        "良くない|あまり良くない|普通|まあ良い|良い",
        "わかりにくい|ややわかりにくい|普通|ややわかりやすい|わかりやすい",
        "不満である|どちらかといえば不満である|どちらかといえば満足している|満足している",
        (
            "全く当てはまらない|ほとんど当てはまらない|あまり当てはまらない|少し当てはまる|"
            "かなり当てはまる|非常に当てはまる"
        ),
        "重視しない|あまり重視しない|やや重視する|重視する",
    ],
}
NON_ANSWERS = {
    "de": "Weiß nicht|Keine Angabe|k. A.|Kann ich nicht beurteilen|Nicht zutreffend",
    "es": "No sé|NS/NC|No sabe / No contesta|Prefiero no responder|No aplica",
    "fr": "Je ne sais pas|NSP|Sans opinion|Ne se prononce pas|Non concerné(e)",
    "pt": "Não sei|NS/NR|Prefiro não responder|Sem opinião|Não se aplica",
    "it": "Non so|Non saprei|Preferisco non rispondere|Non applicabile",
    "nl": "Weet ik niet|Geen mening|Zeg ik liever niet|N.v.t.|Niet van toepassing",
    "ja": "わからない|分かりません|無回答|答えたくない|該当しない|利用したことがない",
}
YES_NO = {
    "de": "Ja|Nein",
    "es": "Sí|No",
    "fr": "Oui|Non",
    "pt": "Sim|Não",
    "it": "Sì|No",
    "nl": "Ja|Nee",
    "ja": "はい|いいえ",
}
KINDS = "recommendation|verdict|survey_weight|respondent|metadata|demographic|free_text|wave|count|contact"
NAMES = {
    "de": (
        "Würden Sie uns weiterempfehlen?|Gesamtzufriedenheit|Gewichtungsfaktor|Teilnehmer-ID|"
        "Zeitstempel|Geschlecht|Anmerkungen|Welle|Anzahl Besuche|Nachname"
    ),
    "es": (
        "¿Nos recomendaría?|Satisfacción general|Factor de expansión|ID de respuesta|Marca temporal|"
        "Edad|Comentarios|Ola|Número de visitas|Correo electrónico"
    ),
    "fr": (
        "Nous recommanderiez-vous ?|Satisfaction globale|Pondération|ID de la réponse|Horodateur|"
        "Tranche d'âge|Commentaires|Vague|Nombre d'enfants|Prénom"
    ),
    "pt": (
        "Você nos recomendaria?|Satisfação geral|Peso amostral|ID da resposta|Carimbo de data/hora|"
        "Faixa etária|Sugestões|Onda|Quantas vezes?|Nome completo"
    ),
    "it": (
        "Ci consiglierebbe a un amico?|Soddisfazione complessiva|Peso campionario|ID risposta|"
        "Informazioni cronologiche|Età|Suggerimenti|Ondata|Numero di visite|Cognome"
    ),
    "nl": (
        "Zou u ons aanbevelen?|Algemene tevredenheid|Weegfactor|Respondentnummer|Tijdstempel|"
        "Leeftijd|Opmerkingen|Meting|Aantal bezoeken|Achternaam"
    ),
    "ja": (
        "友人に勧める可能性|Q5総合満足度|ウェイトバック値|回答者ID|タイムスタンプ|性別|自由記述|"
        "調査回|利用回数|メールアドレス"
    ),
}
ENGLISH_NAMES = (
    "speed|price|staff|website|type|door|art|gut feeling|red|fine dining|was the room clean|even temperature|"
    "alter booking|genre|media|data plan|car park|pays on time|vague answers|land use|come back|tempo|motive|"
    "chef|menu|sale|pain relief|coin return|hat|kind staff|war|anna|regular cleaning|dove|note taking|mode"
)
ENGLISH_CATEGORIES = [
    "Red|Green|Blue",
    "North|South|East|West",
    "NC|NS|ND|NE",
    "S|M|L",
    "Basic|Standard|Premium",
    "Regular|Super|Diesel",
    "Media|Retail|Finance",
    "Male|Female",
    "Car|Bus|Train|Door to door",
    "Fine|Even|Sin|Art",
    "Alto|Bass|Tenor",
    "Mali|Niger|Chad",
]
ENGLISH = keywords.LANGUAGES["en"]
ALL_SCALES = [scale for language_scales in SCALES.values() for scale in language_scales]


@pytest.mark.parametrize("scale", ALL_SCALES)
def test_standard_scales_are_numbered_in_order(scale):
    for transform in (str, str.upper, strip_accents):
        answers = transform(scale).split("|")
        match = scales.match_scale(answers)
        assert [match.points[answer] for answer in answers] == list(range(1, len(answers) + 1))
        assert match.point_count == len(answers)
        assert not any(map(keywords.is_off_scale, answers))


@pytest.mark.parametrize("scale", ALL_SCALES)
def test_end_labels_alone_give_the_direction(scale):
    low, *_, high = scale.split("|")
    assert scales.detect_direction([low, high])[0] == 1
    assert scales.detect_direction([high, "2", "3", low])[0] == -1


def test_negation_is_detected_beside_a_word_shared_with_english():
    assert [scales.get_polarity(answer) for answer in ("Pas du tout important", "Peu probable")] == [-1, -1]


@pytest.mark.parametrize("language_code", SCALES)
def test_non_answers_and_yes_no_are_recognized(language_code):
    assert [
        answer for answer in NON_ANSWERS[language_code].split("|") if not keywords.is_non_answer(answer)
    ] == []
    yes, no = YES_NO[language_code].split("|")
    assert scales.score_yes_no([yes, no]) == {yes: 1, no: 0}


@pytest.mark.parametrize("language_code", SCALES)
def test_column_names_match_the_keywords_of_their_kind(language_code):
    pairs = zip(KINDS.split("|"), NAMES[language_code].split("|"), strict=True)
    assert [(kind, name) for kind, name in pairs if not keywords.has_keyword(kind, name)] == []


@pytest.mark.parametrize("name", ENGLISH_NAMES.split("|"))
def test_english_names_match_no_other_language(name):
    matched_kinds = {kind for kind in ENGLISH["columns"] if keywords.has_keyword(kind, name)}
    expected_kinds = {
        kind
        for kind, patterns in ENGLISH["columns"].items()
        if re.search(rf"\b({keywords.join_patterns(patterns)})\b", name)
    }
    assert matched_kinds == expected_kinds


@pytest.mark.parametrize("categories", ENGLISH_CATEGORIES)
def test_english_categories_match_no_scale_or_keyword(categories):
    answers = categories.split("|")
    assert scales.match_scale(answers) is None and scales.score_yes_no(answers) is None
    assert not any(map(scales.get_polarity, answers))
    assert not any(
        keywords.is_answer_keyword(kind, answer) for kind in ENGLISH["answers"] for answer in answers
    )


@pytest.mark.parametrize("language_code", SCALES)
def test_each_language_has_the_english_sections(language_code):
    language = keywords.LANGUAGES[language_code]
    for section in ("answers", "grades", "columns", "time"):
        assert language[section].keys() == ENGLISH[section].keys()
    assert language["ladders"].keys() >= ENGLISH["ladders"].keys()
    assert all(len(language["time"][kind]) == len(terms) for kind, terms in ENGLISH["time"].items())
