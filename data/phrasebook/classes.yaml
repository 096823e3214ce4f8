# Lists of words that a guard can name, as in `pretty (@adjective) > fairly`. Digits belong to `number`.
subject: I you he she it we they u
clause: >
  I you he she it we they u there I'm you're he's she's it's we're they're that's there's I've you've we've they've
  I'd you'd he'd she'd we'd they'd I'll you'll he'll she'll it'll we'll they'll
object: me you him her it us them u
determiner: a an the my your his her its our their this that these those some any every ur
be: am is are was were be been being I'm you're he's she's it's we're they're that's there's
modal: can could will would should might may must I'd you'd he'd she'd we'd they'd I'll you'll he'll she'll it'll we'll they'll
negative: not never don't doesn't didn't isn't aren't wasn't weren't can't cannot couldn't won't wouldn't shouldn't haven't hasn't hadn't
preposition: about after at before by during for from in into of off on onto over through to under until with without
number: >
  two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty sixty hundred thousand half
adjective: >
  accurate active aggressive amazing angry annoyed annoying anxious awesome awful awkward bad basic beautiful big bored
  boring bright busy careful certain cheap clean clear close cold comfortable common competitive complex complicated
  concerned confident confused confusing consistent convenient cool crazy creepy curious cute dangerous dark decent deep
  different difficult dirty disappointed disappointing dry dumb early easy effective efficient embarrassing excited
  exciting expensive fair familiar far fast flat frequent friendly frustrated frustrating fun funny generous glad good
  grateful great gross happy hard harsh healthy heavy helpful high hot huge hungry important impressed impressive
  intense interested interesting large late lazy light likely limited long loud low lucky mad messy minor nasty neat
  nervous new nice normal obvious odd often old painful pleased poor popular powerful proud quick quickly quiet rare
  realistic reasonable reliable rich ridiculous risky rough rude sad safe scared scary serious short sick silly similar
  simple slow slowly small smart smooth soft solid soon sorry specific stable standard straightforward strange stressful
  strict strong stupid successful sure surprised surprising sweet tall terrible thick thin tight tiny tired tough tricky
  ugly uncomfortable unfair unlikely unusual upset useful useless warm weak weird wet wide wild worried wrong young
comparative: >
  better worse more less easier harder bigger smaller larger faster slower cheaper higher lower longer shorter older
  younger stronger weaker nicer safer closer sooner later earlier fewer happier simpler heavier lighter quicker
verb: >
  accept add agree allow apply ask avoid be become believe bring build buy call cancel catch change check choose come
  consider continue cook cut decide die do drink drive drop eat end enjoy expect explain fail feel figure find finish fix
  follow forget get give go grab happen hate have hear help hit hold join keep kill know learn leave let listen live look
  lose love make meet miss move need notice pay pick play pull put quit read remember remove replace run save say see
  sell send set show sit sleep speak spend start stay stop suggest switch take talk tell think throw try turn understand
  use visit wait walk want watch wear win wonder work worry write
past: >
  added asked became bought broke brought built called came caught changed checked chose decided drove dropped ended
  enjoyed expected fell felt figured finished fixed forgot found gave got grabbed grew happened hated heard held joined
  kept knew learned left liked lived looked lost loved made managed meant met missed moved needed noticed ordered paid
  picked played ran realized received replaced said sat saw sent showed signed sold spent started stayed stopped
  switched talked thought threw told took tried turned used waited walked wanted watched went woke won worked wrote
participle: >
  added asked become been bought broken brought built called changed checked come decided done driven eaten felt finished
  fixed forgotten found given gone gotten had happened heard kept known learned left lived looked lost made met missed
  moved noticed paid played read run said seen sent spent started stopped taken talked thought told tried used wanted
  watched won worked written
ing: >
  asking being buying calling coming doing driving eating feeling getting giving going guessing having hoping learning
  leaving living looking making moving paying planning playing putting reading running saying seeing sitting starting
  taking talking telling thinking trying using waiting walking watching wondering working writing
